from dataclasses import replace

import numpy as np
import pytest

from benchmarks.scoring_trials import DefectiveExpert
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.monitoring.segmenters.motion import MotionSegmenter
from sim_bridge.cell import Cell
from tests.monitoring.idle_arm import PROFILE, split_into_chunks
from tests.scoring.simulated_trial import NOMINAL_CONDITIONS, simulate_trial

# The policy's flaw and the changed conditions of each cycle.
CYCLES = [("", {}), ("", {"friction": 0.1, "mass": 1.0}), ("stall", {}), ("", {"speed": 2.5})]


@pytest.fixture(scope="module", params=[0.0, 1.0], ids=["back to back", "with pauses"])
def production_run(request):
    """A continuous stream, and whether each cycle in it truly succeeded."""
    successes = []
    with Cell(PROFILE, "pick_place") as cell:
        chunks = [cell.advance(0.5)]
        for flaw, overrides in CYCLES:
            cell.begin(NOMINAL_CONDITIONS | overrides, 0, DefectiveExpert("pick_place", flaw))
            while not cell.finished:
                chunks.append(cell.advance(0.2))
            successes.append(cell.finish().success)
            while not cell.at_home:
                chunks.append(cell.advance(0.1))
            chunks.append(cell.advance(request.param + 0.02))
    return Signals.concatenate(chunks), successes


def split_cycles(signals, chunk_duration_s, **spec_keys):
    """Return the signals of each cycle, and those outside all cycles."""
    segmenter = MotionSegmenter(simulate_trial().build_spec(**spec_keys))
    cycles, idle_signals = [], []
    destination = idle_signals
    for chunk in split_into_chunks(signals, chunk_duration_s):
        for segment in segmenter.split_signals(chunk):
            if segment.starts_cycle:
                cycles.append(destination := [])
            destination.append(segment.signals)
            if segment.ends_cycle:
                destination = idle_signals
    return list(map(Signals.concatenate, cycles)), Signals.concatenate(idle_signals)


def score_successes(cycles):
    return [simulate_trial().score(cycle).outcome == "success" for cycle in cycles]


@pytest.mark.parametrize("has_done_events", [True, False])
def test_segmenter_finds_every_cycle_including_failures(production_run, has_done_events):
    signals, successes = production_run
    signals = signals if has_done_events else replace(signals, events=())
    cycles, idle_signals = split_cycles(signals, 0.25)
    assert score_successes(cycles) == successes
    assert sum(len(cycle.joints) for cycle in [*cycles, idle_signals]) == len(signals.joints)


def test_boundaries_do_not_depend_on_the_chunk_size(production_run):
    boundaries = [
        [cycle.joints.t[[0, -1]].tolist() for cycle in split_cycles(production_run[0], size)[0]]
        for size in (0.0625, 0.75, 500)
    ]
    assert boundaries[0] == boundaries[1] == boundaries[2]


def test_stream_that_starts_in_a_cycle_loses_only_that_cycle(production_run):
    signals, successes = production_run
    scored_successes = score_successes(split_cycles(signals.between(1.2, np.inf), 0.25)[0])
    assert scored_successes[-3:] == successes[1:]
    assert len(scored_successes) <= len(successes)


def test_sway_at_home_starts_no_cycle():
    t = np.arange(0, 120, 0.02)
    sway = np.random.default_rng(0).normal(0, 0.003, (len(t), 6)) * (t > 1)[:, None]
    assert split_cycles(Signals(Stream(t, PROFILE.home + sway)), 10)[0] == []


@pytest.mark.parametrize(("scaling", "expected_duration_s"), [(1.0, 16), (0.5, 32), (0.0, 160)])
def test_speed_scaling_extends_the_timeout_by_a_bounded_factor(scaling, expected_duration_s):
    t = np.arange(0, 170, 0.1)
    stalled_joints = Stream(t, PROFILE.home + 0.5 * (t > 1)[:, None])
    signals = Signals(stalled_joints, speed_scaling=Stream(t, np.full((len(t), 1), scaling)))
    cycle = split_cycles(signals, 50, monitor={"timeout": 15})[0][0]
    assert np.ptp(cycle.joints.t) == pytest.approx(expected_duration_s, rel=0.02)


def test_leading_nan_joint_states_lose_no_cycle(production_run):
    signals, successes = production_run
    positions = signals.joints.values.copy()
    positions[:3] = np.nan
    signals = replace(signals, joints=Stream(signals.joints.t, positions))
    assert len(split_cycles(signals, 5)[0]) == len(successes)
