"""A seeded state machine that runs random operations on a campaign and on a reference model."""

import itertools
import json
import os
import random
import resource
import shutil
import signal
import warnings
from collections import Counter
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from robogate_ros import Campaign, Refused, Spec
from robogate_ros.campaign.manifest import CampaignManifest
from robogate_ros.campaign.state import build_gate
from robogate_ros.cli.main import main
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.trial import SafetyViolation, Trial
from robogate_ros.report.campaign_page import write_report
from robogate_ros.ros.watch.watcher import Watcher

# A few successes give GO, so that an episode enters and leaves GO many times.
SPEC = Spec.from_dict(
    {
        "conditions": {"mass": {"range": [0.1, 0.4]}},
        "explore": {"trials": 0},
        "gate": {"success_rate": 0.3, "confidence": 0.8},
    }
)
EXIT_CODES = {"GO": 0, "NO_GO": 3, "UNDECIDED": 4}
OPERATION_WEIGHTS = {
    "propose": 20,
    "start": 8,
    "record": 24,
    "correct": 10,
    "skip": 2,
    "withdraw": 2,
    "clear": 20,
    "violate": 3,
    "dismiss": 20,
    "copy": 3,
    "move": 2,
    "fill_disk": 3,
    "kill": 1,
    "open_second_writer": 3,
    "compare_interfaces": 2,
}


@dataclass
class ModelTrial:
    state: str = "proposed"
    outcome: str | None = None
    failure_mode: str | None = None


@dataclass
class ReferenceModel:
    """What has been acknowledged. It shares only the statistical test with the product."""

    trials: list[ModelTrial] = field(default_factory=list)
    withdrawn_cells: set[str] = field(default_factory=set)
    dismissed_flags: list[bool] = field(default_factory=list)  # of violations outside a trial

    def list_ids(self, *states):
        return [index for index, trial in enumerate(self.trials, 1) if trial.state in states]

    def list_enabled_operations(self):
        pending_ids = self.list_ids("proposed", "started")
        preconditions = dict.fromkeys(("start", "skip", "kill"), self.list_ids("proposed")) | {
            "propose": len(pending_ids) < 2,
            "record": pending_ids,
            "correct": self.list_ids("finished"),
            "clear": self.withdrawn_cells,
            "dismiss": not all(self.dismissed_flags),
        }
        return [name for name in OPERATION_WEIGHTS if preconditions.get(name, True)]

    def void_started_trials(self):
        for trial_id in self.list_ids("started"):
            self.trials[trial_id - 1] = ModelTrial("finished", "void")

    @property
    def has_collision(self):
        return any(trial.failure_mode == "collision" for trial in self.trials)

    def compute_decision(self):
        outcomes = (trial.outcome for trial in self.trials)
        status = compute_gate_status(tuple(itertools.takewhile(bool, outcomes)))
        if self.has_collision or status == "fail" or (status == "pass" and self.withdrawn_cells):
            return "NO_GO"
        return "GO" if status == "pass" and all(self.dismissed_flags) else "UNDECIDED"


@lru_cache
def compute_gate_status(outcomes):
    gate = build_gate(SPEC, CampaignManifest(0, "", "", ""))
    for trial_id, outcome in enumerate(outcomes, 1):
        gate.add_trial(
            Trial(trial_id, "certify", {"mass": 0.2}, 0, state="finished", outcome=outcome)
        )
    return gate.status


@contextmanager
def forbid_file_writes():
    """Make every write to a file fail, as on a full copy-on-write file system."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class CampaignMachine:
    """One episode. Each `run_*` method is an operation."""

    def __init__(self, root, seed, evidence):
        self.spec = SPEC.replace(evidence=evidence)
        self.root, self.rng, self.model = root, random.Random(seed), ReferenceModel()
        self.directory = root / "project-0" / "campaign"
        self.driver = Campaign.open(self.directory, self.spec, seed=seed)
        self.reviewer = Campaign.open_for_review(self.directory)
        self.reader, self.counts = Campaign.read(self.directory), Counter()

    def run_operations(self, operation_count):
        for _ in range(operation_count):
            names = self.model.list_enabled_operations()
            (name,) = self.rng.choices(names, [OPERATION_WEIGHTS[name] for name in names])
            getattr(self, f"run_{name}")()
            self.counts.update([name, self.check_invariants()])

    def close(self):
        self.driver.close()
        self.reviewer.close()

    def check_invariants(self):
        """Return the decision. The writers are seldom checked, so they write from stale memory."""
        if self.reader.directory != self.directory or self.rng.random() < 0.05:
            self.reader = Campaign.read(self.directory)
        self.reader.refresh()
        decision = self.check_campaign(self.reader)
        if self.rng.random() < 0.25:
            assert self.check_campaign(self.choose_writer()) == decision
        return decision

    def check_campaign(self, campaign):
        model, verdict = self.model, campaign.verdict()
        stored = [ModelTrial(t.state, t.outcome, t.failure_mode) for t in campaign.trials]
        assert stored == model.trials
        assert [bool(v.dismissal) for v in verdict.violations] == model.dismissed_flags
        assert set(campaign.safety.read_state().withdrawals) == model.withdrawn_cells
        if model.has_collision or not all(model.dismissed_flags):
            assert verdict.decision != "GO"
        assert verdict.decision == model.compute_decision()
        return verdict.decision

    def check_report(self):
        campaign = Campaign.read(self.directory)
        page = write_report(campaign, self.root / "report.html").read_text()
        assert ("It may ship," in page) == (self.check_campaign(campaign) == "GO")

    def choose_writer(self):
        return self.rng.choice([self.driver, self.reviewer])

    def choose_trial_id(self, *states):
        trial_ids = self.model.list_ids(*states)
        return self.rng.choice([int, np.int64])(self.rng.choice(trial_ids)) if trial_ids else None

    def choose_label(self):
        labels = [(True, None), (False, "drop"), (False, "collision")]
        return self.rng.choices(labels, [89, 9, 2])[0]

    def set_model_label(self, trial_id, success, failure_mode):
        outcome = "success" if success else "failure"
        self.model.trials[trial_id - 1] = ModelTrial("finished", outcome, failure_mode)

    def reopen_writers(self):
        self.close()
        self.driver = Campaign.open(self.directory, self.spec)
        self.reviewer = Campaign.open_for_review(self.directory)
        self.model.void_started_trials()

    def run_propose(self):
        trial = self.driver.propose("certify", accept=True)
        if trial.id not in self.model.list_ids("proposed"):  # or it is offered again
            self.model.trials.append(ModelTrial())
            assert trial.id == len(self.model.trials)

    def run_start(self):
        trial_id = self.choose_trial_id("proposed")
        self.driver.start(trial_id)
        self.model.trials[trial_id - 1].state = "started"

    def run_skip(self):
        trial_id = self.choose_trial_id("proposed")
        self.driver.skip(trial_id, "no such object")
        self.model.trials[trial_id - 1] = ModelTrial("skipped", "void")

    def run_record(self):
        trial_id = self.choose_trial_id("proposed", "started")
        self.driver.record(trial_id, *(label := self.choose_label()))
        self.set_model_label(trial_id, *label)

    def run_correct(self):
        trial_id = self.choose_trial_id("finished")
        modes = [trial.failure_mode for trial in self.model.trials]
        if "collision" in modes:  # Otherwise most of an episode would be NO_GO.
            trial_id = modes.index("collision") + 1
        success, failure_mode = self.choose_label()
        self.choose_writer().correct(trial_id, success, "the video", failure_mode)
        self.set_model_label(trial_id, success, failure_mode)

    def run_withdraw(self):
        cell = self.rng.choice(["cell-1", "cell/2"])
        self.choose_writer().safety.withdraw_go(cell, "drift")
        self.model.withdrawn_cells.add(cell)

    def run_clear(self):
        cell = self.rng.choice(sorted(self.model.withdrawn_cells))
        self.choose_writer().safety.clear_withdrawal(cell)
        self.model.withdrawn_cells.remove(cell)

    def run_violate(self):
        violation = SafetyViolation("stop", f"stop {len(self.model.dismissed_flags)}")
        self.model.dismissed_flags.append(False)  # It counts even if the call raises.
        self.choose_writer().safety.record_violation("live", violation)

    def run_dismiss(self):
        flags = self.model.dismissed_flags
        index = flags.index(False)
        self.choose_writer().safety.dismiss_violation(index + 1, "a person leant on the arm")
        flags[index] = True

    def run_copy(self):
        """Copy the store alone while both writers are open."""
        (copy := self.root / "copy").mkdir(exist_ok=True)
        shutil.copy(self.directory / "campaign.db", copy)
        self.check_campaign(Campaign.read(copy))

    def run_move(self):
        """Rename the project under both writers, whose next violation must follow it."""
        project = self.root / f"project-{self.counts['move'] + 1}"
        self.directory = self.directory.parent.rename(project) / self.directory.name
        with pytest.raises(OSError, match="moved, deleted or replaced"):
            self.driver.propose("certify", accept=True)
        if self.rng.random() < 0.3:
            with pytest.raises(OSError, match="moved, deleted or replaced"):
                self.run_violate()
        assert self.choose_writer().verdict().decision != "GO"
        self.check_campaign(Campaign.read(self.directory))
        self.reopen_writers()
        self.import_markers()

    def run_fill_disk(self):
        """Fail one write. Then its writer either repeats it or gives up."""
        model, writer, trial_id = self.model, self.choose_writer(), self.choose_trial_id("finished")
        can_correct = trial_id and not model.trials[trial_id - 1].failure_mode
        kind = self.rng.choice(
            ["withdrawal", "violation", *["collision", "drop"] * bool(can_correct)]
        )
        violation = SafetyViolation("limit", f"force {len(model.dismissed_flags)} N")
        write_record = {
            "withdrawal": lambda: writer.safety.withdraw_go("cell-1", "drift"),
            "violation": lambda: writer.safety.record_violation("live", violation),
        }.get(kind, lambda: writer.correct(trial_id, False, "the video", kind))
        with forbid_file_writes(), suppress(OSError):
            write_record()
        if kind == "withdrawal":
            model.withdrawn_cells.add("cell-1")
        elif kind != "drop":
            model.dismissed_flags.append(False)
        self.check_campaign(Campaign.read(self.directory))
        self.check_campaign(writer)
        if self.rng.random() < 0.5:
            self.import_markers()
            return
        write_record()
        if kind in ("collision", "drop"):
            self.set_model_label(trial_id, False, kind)
        if kind == "collision":  # The trial's own record supersedes the marker.
            model.dismissed_flags.pop()

    def import_markers(self):
        self.choose_writer().safety.clear_latch("live")
        assert not list(self.directory.glob("unwritten-*"))

    def run_kill(self):
        """Kill a new driver at a random SQL statement of `record`, or just after it returns."""
        trial_id = self.choose_trial_id("proposed")
        statement_count, label = self.rng.randrange(1, 12), self.choose_label()
        self.driver.close()
        exit_code = run_until_killed(
            lambda: Campaign.open(self.directory, self.spec),
            lambda campaign: campaign.record(trial_id, *label),
            statement_count,
        )
        assert exit_code in (0, -signal.SIGKILL)
        if exit_code == 0:
            self.set_model_label(trial_id, *label)
        self.reopen_writers()

    def run_open_second_writer(self):
        (self.directory / "campaign.lock").unlink(missing_ok=True)
        with pytest.raises(Refused, match="another process is writing"):
            Campaign.open(self.directory, self.spec)
        self.reviewer.close()
        self.reviewer = Campaign.open_for_review(self.directory)
        with pytest.raises(Refused, match="driver"):
            self.reviewer.propose("certify")

    def run_compare_interfaces(self):
        decision = self.model.compute_decision()
        junit_path = self.root / "gate.xml"
        arguments = ["status", str(self.directory), "--json", "--junit", str(junit_path)]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == EXIT_CODES[decision]
        assert json.loads(result.stdout)["decision"] == decision
        failure = ElementTree.parse(junit_path).find(".//testcase[@name='verdict']/failure")
        assert ("GO" if failure is None else failure.get("type")) == decision
        result = CliRunner().invoke(main, ["export", str(self.directory)], catch_exceptions=False)
        assert len(result.stdout.splitlines()[1:]) == len(
            self.model.list_ids("finished", "skipped")
        )
        # A watcher stores its own latch, so it gets a copy of the store.
        copy = self.root / f"watched-{self.counts['compare_interfaces']}"
        copy.mkdir()
        shutil.copy(self.directory / "campaign.db", copy)
        with closing(Watcher(copy, sim=self.spec.evidence == "sim")) as watcher:
            watcher.feed(Signals())
            assert (watcher.verdict.decision, watcher.go) == (decision, decision == "GO")


def run_until_killed(open_campaign, write_record, statement_count):
    """Write in a child process that never closes its campaign, and return its exit code.

    The child gets SIGKILL if `write_record` runs more than `statement_count` SQL statements.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # It needs no other thread's lock.
        process_id = os.fork()
    if process_id:
        return os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])
    exit_code, countdown = 1, itertools.count(statement_count, -1)
    try:
        campaign = open_campaign()
        campaign.state.store._connection.set_trace_callback(
            lambda _: next(countdown) or os.kill(os.getpid(), signal.SIGKILL)
        )
        write_record(campaign)
        exit_code = 0
    finally:
        os._exit(exit_code)
