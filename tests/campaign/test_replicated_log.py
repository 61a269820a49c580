"""Memory equals the store under other writers, threads, interrupts and invalid values."""

import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from robogate_ros import BadInput, Campaign, Refused
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.trial import SafetyViolation

OPCODE_STRIDE = int(os.environ.get("ROBOGATE_OPCODE_STRIDE", "131"))  # 1 tries every bytecode
CORRECTING_SCRIPT = """
import sys
from robogate_ros import Campaign
with Campaign.open_for_review(sys.argv[1]) as campaign:
    print(flush=True)
    for index in range(10):
        campaign.correct(1, index % 2 == 1, "the video")
"""


@pytest.fixture
def campaign(tmp_path, make_spec):
    with Campaign.open(tmp_path / "run", make_spec(), seed=0) as campaign:
        campaign.record(campaign.propose().id, True)
        yield campaign


def assert_equals_store(campaign):
    stored = Campaign.read(campaign.directory)
    assert campaign.trials == stored.trials
    assert campaign.verdict() == stored.verdict()


def run_trial(campaign):
    trial = campaign.propose("certify")
    campaign.start(trial.id)
    campaign.record(trial.id, True)
    return campaign.verdict()


def interrupt_at_opcode(opcode_index, function):
    """Call `function`, and return whether it ran long enough to be interrupted."""
    counter = itertools.count()

    def trace_frame(frame, event, _):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(counter) == opcode_index:
            raise KeyboardInterrupt
        is_traced = "robogate_ros" in frame.f_code.co_filename
        return trace_frame if is_traced else None

    previous_trace = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 needs it before `settrace`.
    sys.settrace(trace_frame)
    try:
        with suppress(KeyboardInterrupt):
            function()
    finally:
        sys.settrace(previous_trace)
    return next(counter) > opcode_index


# Python discards an interrupt that arrives while it finalizes a generator, and warns.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_interrupt_at_any_bytecode_leaves_memory_equal_to_the_store(tmp_path, make_spec):
    spec = make_spec()
    for opcode_index in itertools.count(0, OPCODE_STRIDE):
        with Campaign.open(directory := tmp_path / "run", spec, seed=0) as campaign:
            run_trial(campaign)
            if not interrupt_at_opcode(opcode_index, lambda: run_trial(campaign)):
                break
            for trial in campaign.pending:
                campaign.record(trial.id, True)
            campaign.record(campaign.propose().id, False, "collision")
            assert_equals_store(campaign)
            assert campaign.verdict().decision == "NO_GO"
            assert campaign.verdict().success.trials == len(campaign.trials)
        shutil.rmtree(directory)
    print(f"A trial takes {opcode_index} bytecodes.")
    assert opcode_index > 1000


def test_proposal_that_was_stored_but_not_returned_is_offered_again(campaign, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(campaign.scheduler, "check_trial_safety", raise_interrupt)
        campaign.propose()
    assert campaign.propose().id == len(campaign.trials) == 2


def test_threads_share_a_campaign(campaign):
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(lambda _: run_trial(campaign), range(80)))
    assert [trial.id for trial in campaign.trials] == list(range(1, 82))
    assert campaign.verdict().success.good == 81
    assert_equals_store(campaign)


def test_other_processes_correct_while_the_driver_runs(campaign):
    command = [sys.executable, "-c", CORRECTING_SCRIPT, campaign.directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for _ in range(30):
            run_trial(campaign)
    assert process.returncode == 0
    assert campaign.verdict().counts.relabelled == campaign.trial(1).corrections == 10
    assert_equals_store(campaign)


def test_writer_validates_against_the_records_of_other_writers(campaign):
    with Campaign.open_for_review(campaign.directory) as reviewer:
        trial = campaign.record(campaign.propose().id)
        reviewer.record(trial.id, False, "collision")
        with pytest.raises(Refused, match="already ended as collision"):
            campaign.record(trial.id, True)
        pending_id = campaign.propose("certify").id
        for call in (reviewer.start, reviewer.skip, reviewer.void, reviewer.record):
            with pytest.raises(Refused, match="only a campaign's driver"):
                call(pending_id)
    assert_equals_store(campaign)


def test_numpy_values_are_stored_as_built_in_ones(campaign):
    ids = np.array([trial.id for trial in campaign.propose_batch(4)])
    campaign.start(ids[0])
    campaign.skip(ids[1].astype(np.uint8), np.str_("broken"))
    campaign.unskip(ids[1], "mended")
    campaign.call_off(ids[2])
    campaign.record_violation(ids[3], SafetyViolation("limit", "force", np.float32(0.1)))
    campaign.record(ids[0], np.True_, measures={"cycle_time": np.float32(2)}, note="caf\udce9")
    assert campaign.trial(2).note == "caf\\udce9"
    assert [type(trial.id) for trial in campaign.propose_batch(2)] == [int, int]
    assert_equals_store(campaign)


@pytest.mark.parametrize(
    "keywords",
    [
        {"note": 7},
        {"note": ValueError("no text")},
        {"source": None},
        {"assessment": Assessment("success", cause=3)},
        {"assessment": Assessment("success", breaches=(SafetyViolation("dent", "a dent"),))},
    ],
)
def test_value_that_would_not_read_back_is_refused(campaign, keywords):
    trial = campaign.propose()
    with pytest.raises(BadInput, match="stored"):
        campaign.record(trial.id, True, **keywords)
    assert campaign.pending == [trial]
    assert_equals_store(campaign)


@pytest.mark.parametrize("change", ["delete", "rename", "replace", "overwrite"])
def test_no_record_is_acknowledged_once_the_store_is_elsewhere(
    campaign, tmp_path, change, run_to_completion
):
    directory = campaign.directory
    backup = shutil.copytree(directory, tmp_path / "backup")
    assert run_to_completion(campaign).decision == "GO"
    if change == "overwrite":
        shutil.copy(backup / "campaign.db", directory)
    elif change == "delete":
        shutil.rmtree(directory)
    else:
        directory.rename(tmp_path / "renamed")
    if change == "replace":
        backup.rename(directory)
    with pytest.raises(OSError, match="moved, deleted or replaced"):
        campaign.correct(1, False, "the video")
    assert campaign.verdict().decision == "UNDECIDED"


def test_change_of_working_directory_does_not_move_the_store(tmp_path, make_spec, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Campaign.open("run", make_spec()) as campaign:
        monkeypatch.chdir("/")
        run_trial(campaign)
    assert len(Campaign.read(tmp_path / "run").trials) == 1
