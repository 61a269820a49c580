"""The deployment monitor on the simulator's signals, through its `Watcher` interface."""

import itertools
import shutil
from contextlib import closing

import numpy as np
import pytest

from benchmarks.production import ProductionSimulator, certify_policy
from robogate_ros import Campaign, Spec
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.signals import Event, Signals, Stream
from robogate_ros.ros.watch.watcher import Watcher
from tests.monitoring.replayed_cell import wait_for_go

SPEC = Spec.from_dict(
    {
        "conditions": {
            "friction": {"range": [0.05, 1.2], "operating": [0.6, 1.2]},
            "mass": {"range": [0.1, 2.0], "operating": [0.2, 0.4]},
            "speed": 1.0,
            "grip_force": 20,
        },
        "explore": {"trials": 0},
        "limits": {"force": 60},
    }
)
NOMINAL_CONDITIONS = {"friction": 0.8, "mass": 0.3}


@pytest.fixture(scope="module")
def certified_directory(tmp_path_factory):
    return certify_policy(SPEC, tmp_path_factory.mktemp("certified"), seed=1)


@pytest.fixture
def campaign_directory(certified_directory, tmp_path):
    return shutil.copytree(certified_directory, tmp_path / "run")


@pytest.fixture(scope="module")
def simulator():
    with closing(ProductionSimulator(SPEC)) as simulator:
        yield simulator


@pytest.fixture
def watcher(campaign_directory, tmp_path):
    with closing(Watcher(campaign_directory, tmp_path, sim=True)) as watcher:
        yield watcher


@pytest.fixture
def run_cycle(simulator):
    seeds = itertools.count()

    def feed_cycle(watcher, skipped_chunk_count=0, **overrides):
        for signals in list(simulator.run_cycle(NOMINAL_CONDITIONS | overrides, next(seeds)))[
            skipped_chunk_count:
        ]:
            watcher.feed(signals)
        return simulator.ground_truth

    return feed_cycle


def test_healthy_cycles_are_scored_once_and_keep_go(watcher, run_cycle):
    for mass in np.linspace(0.2, 0.4, 15):
        run_cycle(watcher, mass=mass)
    assert (watcher.state.cycles, watcher.state.failures, watcher.state.voids) == (15, 0, 0)
    assert watcher.go and not watcher.state.warnings


@pytest.mark.parametrize("skipped_chunk_count", [2, 4, 5, 7, 9])
def test_watcher_can_start_in_the_middle_of_a_cycle(watcher, run_cycle, skipped_chunk_count):
    run_cycle(watcher, skipped_chunk_count)
    for _ in range(4):
        run_cycle(watcher)
    assert watcher.go and watcher.state.cycles >= 3
    assert watcher.state.failures == watcher.state.voids == 0


def test_increasing_payload_loses_go_before_the_first_drop(watcher, run_cycle):
    for mass in 0.3 * 1.03 ** np.arange(40):
        assert run_cycle(watcher, mass=mass).success
        if not watcher.go:
            break
    assert 0.4 < mass < 0.6 and "payload at most 0.4 kg" in watcher.inhibit_reason
    assert watcher.verdict.decision == "NO_GO"


def test_higher_speed_loses_go(watcher, run_cycle):
    assert run_cycle(watcher, speed=1.6).success
    assert not watcher.go and "carry speed" in watcher.inhibit_reason


def test_low_friction_loses_go_through_failures(watcher, run_cycle):
    for _ in range(8):
        assert not run_cycle(watcher, friction=0.05).success
    assert not watcher.go and "success rate at least 92%" in watcher.inhibit_reason


@pytest.mark.parametrize(("amplitude_rad", "expected_go"), [(0.5, False), (0.0002, True)])
def test_unsegmented_motion_loses_go(watcher, amplitude_rad, expected_go):
    for start in np.arange(0, 150, 0.25):
        t = start + np.arange(25) / 100
        joints = watcher.stream_monitor.profile.home + amplitude_rad * np.outer(
            np.sin(t) + np.sin(2.3 * t), np.ones(6)
        )
        joints[:, 0] += amplitude_rad * np.cos(t)
        watcher.feed(Signals(joints=Stream(t, joints)))
    assert (
        watcher.go == expected_go
        and ("no cycle was found" in watcher.inhibit_reason) != expected_go
    )


def test_withdrawal_persists_through_a_restart_until_cleared(
    campaign_directory, tmp_path, run_cycle
):
    with closing(Watcher(campaign_directory, tmp_path, sim=True)) as watcher:
        run_cycle(watcher, mass=0.9)
    with closing(Watcher(campaign_directory, tmp_path, sim=True)) as watcher:
        run_cycle(watcher)
        assert not watcher.go and "payload" in watcher.inhibit_reason
        assert "payload" in watcher.clear()
        assert wait_for_go(watcher, True)
    with closing(Watcher(campaign_directory, tmp_path, sim=True)) as watcher:
        assert wait_for_go(watcher, True)


def test_stop_between_cycles_withdraws_and_cannot_be_cleared_while_active(watcher):
    watcher.feed(Signals(events=(Event(1.0, "stop", "protective stop"),)), input_fault="stopped")
    with pytest.raises(Refused):
        watcher.clear()
    watcher.feed(Signals())
    assert not watcher.go and watcher.inhibit_reason == "GO withdrawn: protective stop"


def test_clear_returns_both_the_latch_and_the_withdrawal(watcher, run_cycle):
    run_cycle(watcher)
    watcher.feed(Signals(), input_fault="wrench stale")
    run_cycle(watcher, mass=0.9)
    released = watcher.clear()
    assert "wrench stale" in released and "payload" in released


def test_simulated_campaign_gives_no_go_to_a_real_cell(campaign_directory, tmp_path, run_cycle):
    with closing(Watcher(campaign_directory, tmp_path)) as watcher:
        run_cycle(watcher)
        watcher.clear()
        run_cycle(watcher)
        assert not watcher.go and "simulated" in watcher.inhibit_reason
        assert watcher.verdict.decision == "UNDECIDED"


def test_rehearsal_cannot_clear_a_real_withdrawal(campaign_directory, tmp_path):
    directory = shutil.copytree(campaign_directory, tmp_path / "copy")
    with closing(Watcher(directory)) as watcher:
        watcher.feed(Signals(events=(Event(1.0, "stop", "protective stop"),)))
    with closing(Watcher(directory, sim=True)) as rehearsal, pytest.raises(Refused, match="first"):
        rehearsal.clear()
    with closing(Watcher(directory)) as watcher:
        assert watcher.inhibit_reason == "GO withdrawn: protective stop"


def test_undecided_campaign_gives_no_go(tmp_path):
    Campaign.open(tmp_path, SPEC, evidence="hardware").close()
    with closing(Watcher(tmp_path)) as watcher:
        watcher.feed(Signals())
        assert not watcher.go and "verdict is UNDECIDED" in watcher.inhibit_reason


def test_go_requires_the_certified_policy_files(tmp_path):
    spec_directory, checkpoint = tmp_path / "lab", tmp_path / "lab" / "weights.pt"
    spec_directory.mkdir()
    checkpoint.write_bytes(b"certified")
    (spec_directory / "spec.yaml").write_text(
        "{policy: {name: act, files: [weights.pt]}, conditions: {a: 1}, explore: {trials: 0}}"
    )
    spec = Spec.load(spec_directory / "spec.yaml")
    with Campaign.open(tmp_path / "run", spec, evidence="hardware") as campaign:
        while not campaign.finished:
            campaign.record(campaign.propose().id, True)
    with closing(Watcher(campaign.directory)) as watcher:
        assert wait_for_go(watcher, True)
        checkpoint.write_bytes(b"retrained")
        assert wait_for_go(watcher, False) and "source or weights" in watcher.inhibit_reason
        checkpoint.write_bytes(b"certified")
        while watcher.denial_reason:
            watcher.feed(Signals())
        assert not watcher.go
        watcher.clear()
        assert wait_for_go(watcher, True)
    moved = Spec.load(spec_directory.rename(tmp_path / "plant") / "spec.yaml")
    with closing(Watcher(campaign.directory)) as watcher:
        watcher.feed(Signals())
        assert not watcher.go and "give --spec" in watcher.inhibit_reason
    with closing(Watcher(campaign.directory, spec=moved)) as watcher:
        assert wait_for_go(watcher, True)
    with pytest.raises(Refused, match="success_rate"):
        Watcher(campaign.directory, spec=moved.replace(gate={"success_rate": 0.5}))


@pytest.mark.parametrize("change", ["correction", "deletion"])
def test_go_ends_when_the_campaign_no_longer_supports_it(campaign_directory, tmp_path, change):
    directory = shutil.copytree(campaign_directory, tmp_path / "copy")
    with closing(Watcher(directory, sim=True)) as watcher:
        assert wait_for_go(watcher, True)
        if change == "deletion":
            (directory / "campaign.db").unlink()
        else:
            with Campaign.open_for_review(directory) as campaign:
                campaign.correct(3, False, "the video shows a collision", "collision")
        assert wait_for_go(watcher, False)
        assert "campaign" in watcher.inhibit_reason
