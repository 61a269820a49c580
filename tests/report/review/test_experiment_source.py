"""What the review page shows of an experiment, and which labels need an answer first."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
from pydantic_core import to_json

from robogate_ros import BadInput, Campaign, Comparison, Refused
from robogate_ros.report.review.experiment_source import ExperimentSource, open_experiment
from robogate_ros.report.review.source import LabelRequest
from tests.report.review.reviewed_campaign import (
    ASSESSMENTS,
    add_clip,
    build_hardware_spec,
    run_trials,
)


@contextmanager
def open_source(directory):
    with open_experiment(directory) as experiment:
        yield ExperimentSource(experiment)


def send_label(source, trial_id, outcome, failure_mode=None, **answers):
    """Return the kind of the question that the label raises, or None if it was stored."""
    version = source.get_detail(trial_id).version
    request = LabelRequest(outcome=outcome, failure_mode=failure_mode, version=version, **answers)
    question = source.store_label(trial_id, request)
    return question and question.kind


def test_only_a_changed_outcome_needs_a_reason(campaign):
    run_trials(campaign, "unsure", "success", "drop", "success")
    campaign.start(campaign.propose().id)
    with open_source(campaign.directory) as source:
        assert send_label(source, 1, "failure", "jam") is None
        assert send_label(source, 1, "success") == "correction"
        assert send_label(source, 1, "success", is_undo=True) is None
        assert send_label(source, 2, "success") is None
        assert send_label(source, 3, "failure", "slip", reason=" ") == "correction"
        assert send_label(source, 4, "failure", reason="it fell later") is None
        rows = [(row.outcome, row.source, row.has_disagreement) for row in source.list_rows()]
        with pytest.raises(BadInput, match="trial 5 is started"):
            source.get_detail(5)
    assert rows == [
        ("success", "person", False),
        ("success", "person", False),
        ("failure", "scorer", False),
        ("failure", "person", True),
    ]
    campaign.refresh()
    assert [trial.corrections for trial in campaign.trials] == [1, 0, 0, 1, 0]
    assert campaign.trial(4).note == "it fell later"


def test_label_of_a_trial_that_another_process_changed_is_refused(campaign):
    run_trials(campaign, "unsure")
    with open_source(campaign.directory) as source:
        request = LabelRequest(
            outcome="success", version=source.get_detail(1).version, is_undo=True
        )
        campaign.record(1, False, "drop")
        with pytest.raises(Refused, match=r"has changed since it was shown, .* failure \(drop\)"):
            source.store_label(1, request)


@pytest.mark.parametrize("label", [("success",), ("failure",), ("failure", "jam")])
def test_inferred_collision_is_dismissed_only_by_the_reviewers_own_reason(campaign, label):
    run_trials(campaign, "collision")
    with open_source(campaign.directory) as source:
        assert send_label(source, 1, *label) == "dismissal"
        assert send_label(source, 1, "failure", "collision") == "confirm"
        assert send_label(source, 1, "void") is None
        assert source.list_rows()[0].needs_label
        assert (
            send_label(source, 1, "failure", "collision", is_undo=True, is_confirmed=True) is None
        )
        assert source.get_overview().headline == "NO GO"
        assert send_label(source, 1, "void", is_undo=True) is None
        assert send_label(source, 1, "success", is_undo=True) == "dismissal"
        run_trials(campaign, "collision")
        source.refresh_trials()
        assert send_label(source, 2, *label, reason="the cable pulled") is None
        detail = source.get_detail(2)
    assert not (detail.row.needs_label or detail.row.has_violation or detail.alerts)
    assert ("Collision dismissed", "the cable pulled") in detail.tables["Reasons"]


def test_label_that_decides_the_campaign_is_confirmed_first(tmp_path):
    spec = build_hardware_spec(gate={"success_rate": 0.5, "confidence": 0.8})
    with Campaign.open(tmp_path, spec, seed=0) as campaign:
        while not campaign.finished:
            run_trials(campaign, "unsure")
    with open_source(tmp_path) as source:
        trial_id = next(i for i in campaign.trial_ids if send_label(source, i, "success"))
        assert source.get_overview().headline == "UNDECIDED"
        assert send_label(source, trial_id, "success", is_confirmed=True) is None
        assert source.get_overview().headline == "GO"


def test_comparison_is_labelled_by_blind_id_and_names_no_policy(tmp_path):
    specs = [build_hardware_spec(policy={"name": name}) for name in ("act-old", "act-new")]
    with Comparison.open(tmp_path / "ab", *specs, seed=3) as comparison:
        run_trials(comparison, *["unsure"] * 5)
        trial = comparison.propose()
        campaign, local_id = comparison.reveal(trial.id)
        note = f"{campaign.spec.policy.name} hung; see {campaign.directory}/log"
        comparison.record(trial.id, False, assessment=ASSESSMENTS["drop"], note=note)
        add_clip(campaign, local_id, tmp_path)
        with open_source(tmp_path / "ab") as source:
            assert send_label(source, 4, "failure", "drop") is None
            assert [bool(source.list_clips(i)) for i in range(1, 7)] == [False] * 5 + [True]
            details = [source.get_detail(i) for i in range(1, 7)]
            first, second = (
                replace(detail, row=replace(detail.row, id=0)) for detail in details[:2]
            )
            assert first == second
            content = to_json([source.get_overview(), source.list_rows(), details]).decode()
            (campaign.directory / "campaign.db").rename(tmp_path / "moved.db")
            with pytest.raises(OSError) as error:
                source.refresh_trials()
            (tmp_path / "moved.db").rename(campaign.directory / "campaign.db")
        for name in ("act-old", "act-new", "baseline", "candidate", "UNDECIDED"):
            assert name not in content + str(error.value)
        campaign, local_id = comparison.reveal(4)
        campaign.refresh()
        assert campaign.trial(local_id).failure_mode == "drop"
