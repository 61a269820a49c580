from itertools import product

import numpy as np
import pytest
from rclpy.serialization import serialize_message

from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.errors import BadInput
from robogate_ros.recordings.decoding.clocks import JointClock
from robogate_ros.recordings.decoding.levels import LevelDecoder
from robogate_ros.recordings.decoding.raw import RawBatch
from sim_bridge.node.level_messages import LevelEncoder

PINS = [{"field": f"digital_in_states[{pin}].state", "invert": pin == 3} for pin in (0, 3)]


def build_signals(rules):
    return {str(index): BooleanSignal(topic="/plc", **rule) for index, rule in enumerate(rules)}


def decode_level(signal, message):
    decoder, type_name = LevelDecoder(signal), f"std_msgs/msg/{type(message).__name__}"
    decoder.add_batch(RawBatch("/plc", type_name, [serialize_message(message)], [1]))
    clock = JointClock("/joint_states", print)
    clock.assign_times(np.array([1]), np.array([1]))
    return decoder.pop_levels(clock, 1)[1].item()


@pytest.mark.parametrize(
    "rules",
    [
        [{}],
        [{"invert": True}],
        [{"values": [2, 3]}],
        [{"values": [False]}],
        [{"field": "data", "values": ["seated", 4]}],
        [{"threshold": -40.0, "invert": True}],
        [{"field": "status", "values": [1, 2], "invert": True}],
        PINS,
        [{"field": 'data["ns=4;i=45"]', "values": ["OK"]}, {"field": "level", "threshold": 0.3}],
    ],
)
def test_monitor_decodes_each_combination_of_levels(rules):
    signals = build_signals(rules)
    encoder = LevelEncoder(signals)
    for levels in product((False, True), repeat=len(signals)):
        message = encoder.build_message(dict(zip(signals, levels, strict=True)))
        assert isinstance(message, encoder.message_class)
        assert tuple(decode_level(signal, message) for signal in signals.values()) == levels


@pytest.mark.parametrize("rules", [[{}, {}], [PINS[0], PINS[0]], [{"values": [True, False]}]])
def test_signals_that_no_message_can_separate_are_refused(rules):
    with pytest.raises(BadInput, match="/plc"):
        LevelEncoder(build_signals(rules))
