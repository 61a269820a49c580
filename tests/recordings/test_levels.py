"""Boolean signals, from serialized messages to the streams of `Signals`."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.cell_sections import TopicDetectorSection
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from tests.recordings.signal_messages import (
    EPICK_STATUS,
    IO_STATES,
    PLC_STATUS,
    SignalMessageLog,
    build_io_fields,
)

PROFILE = load_profile("ur5e")
TOPIC = "/plc/signal"
BOOL, INT16, STRING = (f"std_msgs/msg/{name}" for name in ("Bool", "Int16", "String"))
JOINT_STATE = "sensor_msgs/msg/JointState"
PIN_RULE = {"field": "digital_in_states[3].state"}
PIN_MESSAGES = [build_io_fields(2, 4), build_io_fields(3)]
EPICK_RULE = {"field": "status", "values": [1, 2]}
EPICK_MESSAGES = [{"status": status} for status in range(4)]


def build_data_messages(*values):
    return [{"data": value} for value in values]


def build_log(type_name, messages, **options):
    log = SignalMessageLog(PROFILE, **options).add_joint_states(100)
    for index, fields in enumerate(messages):
        log.add_message(11 + 10 * index, TOPIC, type_name, **fields)
    return log


def decode_batches(batch_lists, signal, name="outcome"):
    assembler = SignalAssembler(PROFILE)
    assembler.set_boolean_signals({name: signal})
    signals = Signals.concatenate([assembler.assemble_signals(chunk) for chunk in batch_lists])
    return signals, assembler.signal_errors.get("success_detector", "")


def decode_levels(log, rule):
    signals, error = decode_batches([log.build_batches()], BooleanSignal(topic=TOPIC, **rule))
    return signals.outcome.values.ravel().tolist(), error


@pytest.mark.parametrize(
    ("type_name", "rule", "messages", "expected"),
    [
        (BOOL, {}, build_data_messages(False, True), [0, 1]),
        (BOOL, {"invert": True}, build_data_messages(False, True), [1, 0]),
        (BOOL, EPICK_RULE, build_data_messages(False, True), [0, 1]),
        (INT16, {}, build_data_messages(0, 1), [0, 1]),
        (INT16, {"field": "data", "values": 7}, build_data_messages(1, 7, -7), [0, 1, 0]),
        (INT16, {"threshold": 300}, build_data_messages(299, 300), [0, 1]),
        (EPICK_STATUS, EPICK_RULE, EPICK_MESSAGES, [0, 1, 1, 0]),
        (IO_STATES, PIN_RULE, PIN_MESSAGES, [0, 1]),
        (
            IO_STATES,
            {"field": "analog_in_states[0].state", "threshold": 2.5},
            [build_io_fields(voltage=2.4), build_io_fields(voltage=2.6)],
            [0, 1],
        ),
        (PLC_STATUS, {"field": "depth", "values": [0.1]}, [{"depth": 0.1}, {"depth": 0}], [1, 0]),
        (PLC_STATUS, {"field": "forces[1]", "threshold": 5}, [{"forces": [0, 6]}], [1]),
        (STRING, {"values": ["SEATED"]}, build_data_messages("EMPTY", "SEATED"), [0, 1]),
        (
            STRING,
            {"field": "seated"},
            build_data_messages('{"seated": false}', '{"door": true}', '{"seated": true}'),
            [0, 1],
        ),
        (
            STRING,
            {"field": 'data["ns=4;i=45"].value', "values": [2]},
            build_data_messages('{"ns=4;i=45": {"value": "2"}}', '{"ns=4;i=45": {"value": 1}}'),
            [1, 0],
        ),
        (
            JOINT_STATE,
            {"field": "position[suction_joint]", "threshold": 0.2},
            [
                {"name": ["other", "suction_joint"], "position": [9, 0.1]},
                {"name": ["other"], "position": [9]},
                {"name": ["suction_joint", "other"], "position": [0.3, 0]},
            ],
            [0, 1],
        ),
    ],
)
def test_rule_gives_level_of_each_message(type_name, rule, messages, expected):
    assert decode_levels(build_log(type_name, messages), rule) == (expected, "")


@pytest.mark.parametrize(
    "options", [{"distribution": "ros1"}, {"little_endian": False}, {"has_definitions": False}]
)
def test_vendor_types_are_read_in_every_serialization(options):
    assert decode_levels(build_log(IO_STATES, PIN_MESSAGES, **options), PIN_RULE)[0] == [0, 1]
    log = build_log(EPICK_STATUS, EPICK_MESSAGES, **options)
    assert decode_levels(log, EPICK_RULE)[0] == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("type_name", "rule", "fields", "expected_error"),
    [
        (EPICK_STATUS, {"field": "status"}, {"status": 3}, "got 3; set `values`"),
        (EPICK_STATUS, {"field": "state"}, {}, "did you mean 'status'"),
        (EPICK_STATUS, {}, {}, "needs a `field`; choose from: status"),
        (IO_STATES, {"field": "digital_in_states[18].state"}, PIN_MESSAGES[0], "beyond"),
        (IO_STATES, {"field": "digital_in_states[3]"}, PIN_MESSAGES[0], "expected a Boolean"),
        (IO_STATES, {"field": "digital_in_states[3].high"}, PIN_MESSAGES[0], "pin, state"),
        (
            PLC_STATUS,
            {"field": "depth", "threshold": 1, "invert": True},
            {"depth": math.nan},
            "nan",
        ),
        (STRING, {"field": "seated"}, {"data": "{"}, "expected JSON"),
        (STRING, {"field": "seated", "values": [1]}, {"data": '{"seated": null}'}, "None"),
        (INT16, {"field": "seated"}, {"data": 1}, "choose from: data"),
    ],
)
def test_unreadable_message_has_unknown_level(type_name, rule, fields, expected_error):
    (level,), error = decode_levels(build_log(type_name, [fields]), rule)
    assert math.isnan(level) and error.startswith(TOPIC) and expected_error in error


@pytest.mark.parametrize(
    ("changes", "expected_error"),
    [
        ({"definition": ""}, "is unknown; record the topic as MCAP"),
        ({"definition": "float32[ depth"}, "is invalid"),
        ({"definition": "Missing part\nfloat32 depth"}, "is incomplete"),
        ({"definition": "Status part\nfloat32 depth"}, "is incomplete"),
        ({"payloads": [b"\0\1\0\0\1"]}, "does not match"),
        ({"payloads": [b""]}, "plain CDR"),
    ],
)
def test_invalid_definition_or_payload_has_unknown_level(changes, expected_error):
    batches = [
        replace(batch, **changes) if batch.topic == TOPIC else batch
        for batch in build_log(PLC_STATUS, [{}]).build_batches()
    ]
    signals, error = decode_batches([batches], BooleanSignal(topic=TOPIC, field="depth"))
    assert np.isnan(signals.outcome.values).all() and expected_error in error


def test_pulse_between_two_joint_states_and_latched_message_are_kept():
    log = (
        SignalMessageLog(PROFILE)
        .add_joint_states(50)
        .add_levels(TOPIC, {-600: 1, -500: 0, 21: 1, 22: 0})
    )
    chunks = [log.build_batches(-math.inf, 0), log.build_batches(0, math.inf)]
    outcome = decode_batches(chunks, BooleanSignal(topic=TOPIC))[0].outcome
    assert outcome.t.tolist() == [0, 0.02, 0.02] and outcome.values.ravel().tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("levels_by_time_ms", "mode", "expected_silence_s"),
    [
        (dict.fromkeys(range(0, 2001, 20), 1), "level", [2.5]),
        (dict.fromkeys(range(0, 3001, 500), 1), "level", [4.5]),
        (dict.fromkeys(range(0, 2001, 20), 1), "event", []),
        ({time_ms: time_ms % 600 for time_ms in range(0, 3001, 300)}, "level", []),
        ({**dict.fromkeys(range(0, 2001, 20), 1), 2020: 0}, "level", []),
        ({**dict.fromkeys(range(0, 2001, 20), 0), 2020: 1, 2040: 1}, "level", [2.54]),
        (dict.fromkeys([*range(0, 200, 20), *range(3000, 3200, 20)], 1), "level", []),
    ],
)
def test_only_periodic_signal_falls_silent(levels_by_time_ms, mode, expected_silence_s):
    log = SignalMessageLog(PROFILE).add_joint_states(6000, 20).add_levels(TOPIC, levels_by_time_ms)
    for bounds_ms in ([0, 6000], range(0, 6001, 750)):
        chunks = [log.build_batches(*interval) for interval in pairwise(bounds_ms)]
        outcome = decode_batches(chunks, TopicDetectorSection(topic=TOPIC, mode=mode))[0].outcome
        assert outcome.t[np.isnan(outcome.values[:, 0])].tolist() == expected_silence_s


def test_gap_that_only_a_fast_clock_shows_is_no_silence():
    log = SignalMessageLog(PROFILE).add_levels(TOPIC, dict.fromkeys([*range(30), 50], 1))
    for time_ms in range(51):
        log.add_joint_state(time_ms, stamp=(time_ms + 1) * 50_000_000)
    assert decode_levels(log, {})[0] == [1] * 31


def test_grasp_signal_has_increasing_times_and_its_silence_is_a_fault():
    levels = {**dict.fromkeys(range(0, 1200, 4), 0), 1201: 1, 1202: 1}
    log = SignalMessageLog(PROFILE).add_joint_states(2000).add_levels(TOPIC, levels)
    signals, _ = decode_batches([log.build_batches()], BooleanSignal(topic=TOPIC), "gripper")
    assert signals.gripper.values.ravel().tolist() == list(levels.values())
    assert (np.diff(signals.gripper.t) > 0).all() and signals.gripper.t[-2] == 1.2
    assert [event.text for event in signals.events] == [f"grasp_signal: {TOPIC} has fallen silent"]
