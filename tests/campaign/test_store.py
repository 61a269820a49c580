"""The event store: durability, locking and the frozen manifest."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from robogate_ros import BadInput, Campaign, Refused, Spec
from robogate_ros.campaign import initialization
from robogate_ros.campaign.manifest import CampaignManifest, compute_spec_hash
from robogate_ros.domain.assessment import Assessment, Interval
from robogate_ros.domain.policy_files import FileScan, HashRule
from robogate_ros.domain.trial import SafetyViolation

KILLED_CAMPAIGN_SCRIPT = """
import json, os, signal, sys
from robogate_ros import Campaign, Spec
directory, spec = sys.argv[1], Spec.from_dict(json.loads(sys.argv[2]))
steps_until_kill = int(sys.argv[3])
def count_step():
    global steps_until_kill
    steps_until_kill -= 1
    if steps_until_kill == 0:
        os.kill(os.getpid(), signal.SIGKILL)
with Campaign.open(directory, spec, seed=3, repeatable=True) as campaign:
    while not campaign.finished:
        trial = campaign.propose(); count_step()
        campaign.start(trial.id); count_step()
        campaign.record(trial.id, trial.conditions["mass"] < 0.6); count_step()
"""


def test_killed_campaign_ends_like_an_uninterrupted_one(tmp_path, make_spec):
    spec = make_spec(explore={"trials": 24}).model_dump_json()

    def run_script(name, steps_until_kill):
        arguments = tmp_path / name, spec, str(steps_until_kill)
        command = [sys.executable, "-c", KILLED_CAMPAIGN_SCRIPT, *arguments]
        return subprocess.run(command, check=False).returncode

    assert run_script("uninterrupted", 0) == 0
    exit_codes = [run_script("interrupted", step_count) for step_count in (40, 23, 60, 0)]
    assert exit_codes == [-signal.SIGKILL] * 3 + [0]
    uninterrupted = Campaign.read(tmp_path / "uninterrupted")
    interrupted = Campaign.read(tmp_path / "interrupted")
    assert interrupted.trials == uninterrupted.trials
    assert interrupted.verdict() == uninterrupted.verdict()
    assert uninterrupted.verdict().decision == "GO"


def test_store_file_alone_reproduces_every_record(tmp_path, make_spec):
    violation = SafetyViolation("limit", "force 80 N", 1.0)
    assessment = Assessment(
        "failure", "drop", intervals=(Interval("grasp", 1.0, 2.0),), breaches=(violation,)
    )
    with Campaign.open(tmp_path / "a", make_spec()) as campaign:
        first, second, third, _ = campaign.propose_batch(4)
        campaign.record_violation(first.id, violation)
        campaign.record(first.id, assessment=assessment, achieved={"speed": 1.5})
        campaign.skip(second.id, "no such object")
        campaign.record(third.id, True, measures={"cycle_time": 4})
        campaign.correct(third.id, False, "it rolled off", "misalignment")
    (tmp_path / "b").mkdir()
    shutil.copy(tmp_path / "a/campaign.db", tmp_path / "b")
    copy = Campaign.read(tmp_path / "b")
    assert copy.trials == campaign.trials
    assert copy.trial(1).breaches == (violation,)
    assert copy.verdict() == campaign.verdict()
    assert copy.assessment(1) == assessment
    assert copy.spec == campaign.spec
    for reader in (copy, campaign):
        with pytest.raises(Refused, match="closed or read-only"):
            reader.record(4, True)


def test_reopening_voids_a_started_trial_and_requeues_an_unstarted_one(tmp_path, make_spec):
    with Campaign.open(tmp_path, make_spec(), evidence="hardware") as campaign:
        started, unstarted = campaign.propose_batch(2)
        campaign.start(started.id)
    with Campaign.open(tmp_path, make_spec(), evidence="hardware") as campaign:
        assert campaign.propose() == unstarted
        assert campaign.trial(started.id).outcome == "void"
        assert campaign.verdict().success.unknown == 1


def test_second_driver_is_refused_but_a_reader_is_not(tmp_path, make_spec):
    with Campaign.open(tmp_path, make_spec()) as campaign:
        campaign.record(campaign.propose().id, True)
        with pytest.raises(Refused, match="another process is writing"):
            Campaign.open(tmp_path, make_spec())
        (tmp_path / "campaign.lock").unlink()
        with pytest.raises(Refused, match="another process is writing"):
            Campaign.open(tmp_path, make_spec())
        reader = Campaign.read(tmp_path)
        assert reader.trials == campaign.trials
    with Campaign.open(tmp_path, make_spec()) as reopened:
        assert reopened.trials == reader.trials


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"policy": {"name": "act-80k"}}, "policy.name: scripted -> act-80k"),
        ({"gate": {"success_rate": 0.9}}, "gate.success_rate: 0.92 -> 0.9"),
        ({"gate": {"confidence": 0.9}}, "gate.confidence"),
        ({"gate": {"failure_rates": {"drop": 0.1}}}, "gate.failure_rates.drop"),
        ({"limits": {"force": 60}}, "limits.force"),
        ({"forbidden": [{"speed": [1.9, 3]}]}, "forbidden"),
        ({"conditions": {"mass": {"range": [0.05, 2]}}}, "conditions.mass.operating"),
        ({"jobs": [{"mass": 0.1}]}, "jobs"),
        ({"catalogue": [{"mass": 0.1}]}, "catalogue"),
        ({"monitor": {"timeout": 60}}, "monitor.timeout"),
        ({"robot": "panda"}, "robot: ur5e -> panda"),
        ({"evidence": "hardware"}, "evidence: sim -> hardware"),
    ],
)
def test_changed_frozen_key_is_refused_by_name(tmp_path, make_spec, change, expected_message):
    Campaign.open(tmp_path, make_spec()).close()
    with pytest.raises(Refused, match=expected_message):
        Campaign.open(tmp_path, make_spec(**change))
    Campaign.open(tmp_path, make_spec()).close()


def test_changed_weights_or_seed_are_refused(tmp_path, make_spec):
    weights = tmp_path / "act.pt"
    weights.write_bytes(b"40k")
    spec = make_spec(policy={"name": "act", "files": [str(weights)]})
    Campaign.open(tmp_path, spec, seed=1).close()
    with pytest.raises(Refused, match="seed: 1 -> 2"):
        Campaign.open(tmp_path, spec, seed=2)
    weights.write_bytes(b"80k!")
    with pytest.raises(Refused, match="source or weights"):
        Campaign.open(tmp_path, spec)
    weights.unlink()
    assert len(Campaign.read(tmp_path).verdict().policy_hash) == 64


def test_policy_hash_follows_linked_directories(tmp_path, make_spec, monkeypatch):
    model, shared = tmp_path / "model", tmp_path / "shared"
    for directory, link in ((model, shared), (shared, model)):
        directory.mkdir()
        (directory / "link").symlink_to(link)
    (shared / "act.pt").write_bytes(b"40k")
    spec = make_spec(policy={"name": "act", "files": [str(model)]})
    old_hash = spec.policy.compute_fingerprint(FileScan(HashRule.NO_LINKS))
    old_manifest = CampaignManifest(0, old_hash, compute_spec_hash(spec), "0.1.0")
    with monkeypatch.context() as release_0_1_0:
        release_0_1_0.setattr(initialization, "create_manifest", lambda *_: old_manifest)
        Campaign.open(tmp_path / "old", spec).close()
    Campaign.open(tmp_path / "old", spec).close()
    with Campaign.open(tmp_path / "new", spec) as campaign:
        campaign.check_policy()
        (shared / "act.pt").write_bytes(b"80k!")
        with pytest.raises(Refused, match="source or weights"):
            campaign.check_policy()


def test_new_linked_directory_changes_the_policy_hash(tmp_path, make_spec):
    (model := tmp_path / "model").mkdir()
    (adapter := tmp_path / "adapter").mkdir()
    (adapter / "lora.pt").write_bytes(b"rank 8")
    with Campaign.open(None, make_spec(policy={"name": "act", "files": [str(model)]})) as campaign:
        (model / "adapter").symlink_to(adapter)
        with pytest.raises(Refused, match="source or weights"):
            campaign.check_policy()


def test_budget_can_be_raised_on_resume(tmp_path, make_spec, run_to_completion):
    with Campaign.open(tmp_path, make_spec(gate={"max_trials": 50})) as campaign:
        before = run_to_completion(campaign, lambda trial: trial.id != 3)
    with Campaign.open(tmp_path, make_spec(gate={"max_trials": 200})) as campaign:
        after = run_to_completion(campaign)
    assert (before.decision, after.decision, after.success.bad) == ("UNDECIDED", "GO", 1)
    assert before.spec_hash == after.spec_hash
    assert Campaign.read(tmp_path).spec.gate.max_trials == 200


def test_repeatable_trials_cannot_be_hardware_evidence(make_spec):
    with pytest.raises(Refused, match="never count as hardware"):
        Campaign.open(None, make_spec(evidence="hardware"), repeatable=True)


def test_full_disk_loses_nothing_and_the_call_can_be_repeated(tmp_path, make_spec):
    with Campaign.open(tmp_path, make_spec()) as campaign:
        trial, connection = campaign.propose(), campaign.state.store._connection
        large_assessment = Assessment("success", cause="x" * 100_000)
        connection.execute("PRAGMA max_page_count = 1")
        with pytest.raises(OSError, match="full"):
            campaign.record(trial.id, assessment=large_assessment)
        assert campaign.pending == Campaign.read(tmp_path).pending == [trial]
        connection.execute("PRAGMA max_page_count = 100000")
        campaign.record(trial.id, assessment=large_assessment)
    assert Campaign.read(tmp_path).trial(1).success


def test_batch_is_stored_atomically(tmp_path, make_spec):
    with Campaign.open(tmp_path, make_spec()) as campaign:
        campaign.state.store._connection.execute("PRAGMA max_page_count = 1")
        with pytest.raises(OSError, match="full"):
            campaign.propose_batch(200)
        assert len(campaign.trials) == len(Campaign.read(tmp_path).trials) == 0


def test_hardware_evidence_uses_synchronous_writes(tmp_path, make_spec):
    synchronous_full = (2,)
    Campaign.open(tmp_path, make_spec(), evidence="hardware").close()
    for reopen in (
        partial(Campaign.open, spec=make_spec(evidence="hardware")),
        Campaign.open_for_review,
    ):
        with reopen(tmp_path) as campaign:
            assert (
                campaign.state.store._connection.execute("PRAGMA synchronous").fetchone()
                == synchronous_full
            )


def test_log_is_append_only_and_a_newer_format_is_refused(tmp_path, make_spec):
    Campaign.open(tmp_path, make_spec()).close()
    with closing(sqlite3.connect(tmp_path / "campaign.db")) as connection:
        for statement in ("DELETE FROM log", "UPDATE log SET kind = 'x'"):
            with pytest.raises(sqlite3.IntegrityError, match="append only"):
                connection.execute(statement)
        connection.executescript("PRAGMA user_version = 3")
    with pytest.raises(BadInput, match="upgrade robogate_ros"):
        Campaign.read(tmp_path)


def test_foreign_file_is_refused_and_not_modified(tmp_path, make_spec):
    with pytest.raises(BadInput, match="holds no campaign"):
        Campaign.read(tmp_path)
    random_bytes = os.urandom(5000)
    (tmp_path / "campaign.db").write_bytes(random_bytes)
    with pytest.raises(BadInput, match="not a database"):
        Campaign.open(tmp_path, make_spec())
    assert (tmp_path / "campaign.db").read_bytes() == random_bytes


@pytest.mark.parametrize("weights", [(0.12, 0.35), (120, 350)])
def test_ambiguous_weight_column_blocks_a_new_campaign_but_not_a_resume(
    tmp_path, monkeypatch, weights
):
    def build_spec(column):
        conditions = {"mass": {"range": [0.05, 2]}, "size": {"range": [1, 2]}}
        objects = [{"size": size, column: weight} for size, weight in enumerate(weights, 1)]
        return Spec.from_dict({"conditions": conditions, "catalogue": objects})

    with pytest.raises(BadInput, match="call it `mass` or `frequency`"):
        Campaign.open(tmp_path, build_spec("weight"))
    assert (
        tuple(Campaign.open(None, build_spec("frequency")).spec.space.catalogue.weights) == weights
    )
    with monkeypatch.context() as release_0_1_0:
        release_0_1_0.setattr(Spec, "validate_weight_columns", lambda _: None)
        Campaign.open(tmp_path, build_spec("weight")).close()
    with Campaign.open(tmp_path, build_spec("weight")) as resumed:
        assert resumed.propose("certify").conditions["size"] in (1, 2)
