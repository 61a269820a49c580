"""Synthetic signals of a machine-tending cell, whose PLC sends "busy" and "seated"."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.monitoring.events import TrialContext, TrialEnded
from robogate_ros.monitoring.segmenters.factory import create_cycle_segmenter
from robogate_ros.monitoring.stream_monitor import StreamMonitor
from tests.monitoring.idle_arm import split_into_chunks

PROFILE = load_profile("ur5e", {"gripper": None, "command": None})
BUSY_TOPIC, SEATED_TOPIC = "/cell/busy", "/plc/seated"
RATE_HZ = 50
# Cycle n is busy from n * PERIOD_S + START_S until n * PERIOD_S + END_S.
PERIOD_S, START_S, END_S = 5.0, 1.0, 3.0


def build_spec(detector=None, **changes):
    """A key of `changes` whose value is None is left out."""
    data = {
        "task": {"name": "tending", "stages": ["load"], "failure_modes": ["not_seated"]},
        "conditions": {"mass": {"range": [0.1, 1]}},
        "topics": {"gripper": None, "command": None},
        "explore": {"trials": 0},
        "cycle": {"topic": BUSY_TOPIC},
        "success_detector": detector or {"topic": SEATED_TOPIC, "timeout": 1},
        **changes,
    }
    return Spec.from_dict({key: value for key, value in data.items() if value is not None})


def build_levels(levels_by_time):
    times = sorted(levels_by_time)
    return Stream(np.array(times, float), np.array([[levels_by_time[t]] for t in times], float))


def build_busy_levels(cycle_count):
    levels = {0.0: 0}
    for index in range(cycle_count):
        levels |= {index * PERIOD_S + START_S: 1, index * PERIOD_S + END_S: 0}
    return levels


def build_seated_levels(successes):
    """Return what a sound PLC sends: false at each start, and true before each successful end."""
    levels = {index * PERIOD_S + START_S: 0 for index in range(len(successes))}
    return levels | {
        index * PERIOD_S + END_S - 0.5: 1 for index, success in enumerate(successes) if success
    }


def build_cell_signals(cycle_count, seated=(), busy=None, amplitude_rad=0.2):
    """Return `cycle_count` periods, in each of which the arm leaves home and returns."""
    t = np.arange(round(cycle_count * PERIOD_S * RATE_HZ)) / RATE_HZ
    phase = np.clip((t % PERIOD_S - START_S - 0.2) / (END_S - START_S - 0.5), 0, 1)
    joints = np.tile(PROFILE.home, (len(t), 1))
    joints[:, 0] += amplitude_rad * np.sin(np.pi * phase) ** 2
    wrench = np.random.default_rng(0).normal(0, 0.02, (len(t), 6))
    return Signals(
        Stream(t, joints),
        Stream(t, wrench),
        busy=build_levels(build_busy_levels(cycle_count) if busy is None else busy),
        outcome=build_levels(dict(seated)),
    )


def add_push(signals, start_time, force_n=80.0):
    values = signals.wrench.values.copy()
    values[(signals.wrench.t >= start_time) & (signals.wrench.t < start_time + 0.1), 0] = force_n
    return replace(signals, wrench=Stream(signals.wrench.t, values))


def open_monitor(spec, **options):
    segmenter = create_cycle_segmenter(spec, PROFILE)
    context = TrialContext(0, {"mass": 0.3})
    return closing(StreamMonitor(spec, PROFILE, segmenter, default_trial=context, **options))


def score_cycles(spec, signals, chunk_duration_s=1000.0, **options):
    with open_monitor(spec, **options) as monitor:
        chunks = split_into_chunks(signals, chunk_duration_s)
        events = [event for chunk in chunks for event in monitor.process_signals(chunk)]
        events += monitor.finish_stream()
    return [event.assessment for event in events if isinstance(event, TrialEnded)]


def format_outcomes(assessments):
    """Return a letter for each: Success, Failure, Void, or ? if it needs a label."""
    return "".join("?" if item.needs_label else item.outcome[0].upper() for item in assessments)
