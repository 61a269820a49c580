"""Who decides an outcome: a person, a success detector, or the scorer where it is confident."""

import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

from robogate_ros import Campaign, Refused, Spec
from robogate_ros.campaign.labels import apply_label
from robogate_ros.campaign.store import StoreRecord
from robogate_ros.cli.main import main
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.trial import SafetyViolation

COLLISION = SafetyViolation("collision", "the tool ran into something with 48 N", 2.5)
INFERRED_COLLISION = Assessment("failure", "collision", needs_label=True, breaches=(COLLISION,))
LIGHT_CONTACT = Assessment("failure", "collision", needs_label=True)
DETECTED_SUCCESS = Assessment(
    "success",
    detector_outcome="success",
    is_detector_decision=True,
    scorer_outcome="failure",
    scorer_failure_mode="drop",
)
TOPIC_DETECTOR = {"topic": "/plc/seated"}


@pytest.fixture
def collided_campaign(make_spec, tmp_path):
    with Campaign.open(tmp_path / "run", make_spec(evidence="hardware"), seed=0) as campaign:
        campaign.record(campaign.propose().id, assessment=INFERRED_COLLISION)
        yield campaign


def test_inferred_collision_stops_the_trials_and_asks(collided_campaign):
    verdict = collided_campaign.verdict()
    assert verdict.decision == "UNDECIDED"
    assert "inferred a collision in trial 1: the tool ran into something" in verdict.summary
    assert collided_campaign.finished and collided_campaign.is_waiting_for_review


def test_confirmed_collision_is_final(collided_campaign):
    collided_campaign.record(1, False, "collision")
    assert collided_campaign.verdict().decision == "NO_GO"
    assert not collided_campaign.is_waiting_for_review
    with pytest.raises(Refused, match="correct that label first"):
        collided_campaign.dismiss_collision(1, "it was nothing")


@pytest.mark.parametrize(
    "arguments",
    [
        ["label", "DIR", "1", "success", "--reason", "the cable pulled"],
        ["label", "DIR", "1", "failure", "--mode", "miss", "--reason", "the cable pulled"],
        ["dismiss", "DIR", "1", "--trial", "--reason", "the cable pulled"],
    ],
)
def test_reason_dismisses_an_inferred_collision(collided_campaign, run_to_completion, arguments):
    directory = str(collided_campaign.directory)
    result = CliRunner().invoke(main, [directory if a == "DIR" else a for a in arguments])
    assert result.exit_code == 0, result.output
    assert not collided_campaign.finished
    if collided_campaign.trial(1).awaits_label:
        collided_campaign.record(1, True)
    assert run_to_completion(collided_campaign).decision == "GO"
    trial = Campaign.read(directory).trial(1)
    assert (trial.collision_dismissal, trial.breaches[0].text) == (
        "the cable pulled",
        COLLISION.text,
    )


@pytest.mark.parametrize(
    "answer",
    [
        lambda campaign: campaign.record(1, True),
        lambda campaign: campaign.record(1, False, note="it did not finish"),
        lambda campaign: campaign.record(1, True, note="seated", source="detector"),
        lambda campaign: campaign.void(1, "the camera failed"),
        lambda campaign: [
            campaign.record(1, True),
            campaign.correct(1, True, "the mass was mistyped", achieved={"mass": 0.3}),
        ],
    ],
)
def test_other_records_leave_an_inferred_collision_open(collided_campaign, answer):
    answer(collided_campaign)
    assert collided_campaign.trial(1).has_inferred_collision
    assert collided_campaign.verdict().decision == "UNDECIDED"
    assert collided_campaign.list_review_ids() == [1]


def test_label_that_ends_a_trial_does_not_dismiss_its_collision(make_spec):
    campaign = Campaign.open(None, make_spec(evidence="hardware"), seed=0)
    trial = campaign.record(campaign.propose().id, True, assessment=INFERRED_COLLISION, note="ok")
    assert trial.has_inferred_collision


@pytest.mark.parametrize(("evidence", "is_open"), [("sim", False), ("hardware", True)])
def test_simulated_ground_truth_answers_an_inferred_collision(make_spec, evidence, is_open):
    campaign = Campaign.open(None, make_spec(evidence=evidence), seed=0)
    trial_id = campaign.propose().id
    trial = campaign.record(trial_id, True, assessment=INFERRED_COLLISION, source="stand-in")
    assert trial.has_inferred_collision is is_open


@pytest.mark.parametrize(("label", "expected"), [(None, "failure"), (True, "success")])
def test_late_stop_decides_only_an_unknown_outcome(make_spec, label, expected):
    campaign = Campaign.open(None, make_spec(evidence="hardware"), seed=0)
    campaign.record(campaign.propose().id, label)
    campaign.record_violation(1, SafetyViolation("stop", "a joint reflex"))
    assert (campaign.trial(1).outcome, campaign.verdict().decision) == (expected, "NO_GO")


@pytest.mark.parametrize("kind", ["limit", "stop"])
def test_dismissal_leaves_declared_and_reported_violations(make_spec, kind):
    campaign = Campaign.open(None, make_spec(evidence="hardware"), seed=0)
    assessment = replace(INFERRED_COLLISION, breaches=(COLLISION, SafetyViolation(kind, "final")))
    campaign.record(campaign.propose().id, assessment=assessment)
    apply_label(campaign, 1, True, None, "the cable pulled")
    verdict = campaign.verdict()
    assert verdict.decision == "NO_GO" and "final" in verdict.summary


def test_dismissal_needs_a_collision_and_a_reason(collided_campaign):
    with pytest.raises(Refused, match="needs a reason"):
        collided_campaign.dismiss_collision(1, " ")
    trial = collided_campaign.record(collided_campaign.propose().id, True)
    with pytest.raises(Refused, match="has not ended with a collision"):
        collided_campaign.dismiss_collision(trial.id, "nothing")


def test_collision_that_an_earlier_release_stored_stays_final_until_dismissed(make_spec):
    campaign = Campaign.open(None, make_spec(evidence="hardware"), seed=0)
    breaches = [{"kind": "collision", "text": "48 N", "t": 2.5}]
    fields = {"state": "finished", "outcome": "success", "breaches": breaches}
    campaign.state.append_records(StoreRecord("finished", campaign.propose().id, fields))
    assert campaign.verdict().decision == "NO_GO"
    campaign.dismiss_collision(1, "the cable pulled")
    assert campaign.verdict().decision == "UNDECIDED" and not campaign.finished


@pytest.mark.parametrize("evidence", ["sim", "hardware"])
@pytest.mark.parametrize(
    "assessment",
    [LIGHT_CONTACT, Assessment("failure", "collision"), Assessment("failure", "timeout", "", True)],
)
def test_inference_never_decides(make_spec, evidence, assessment):
    campaign = Campaign.open(None, make_spec(evidence=evidence), seed=0)
    assert campaign.record(campaign.propose().id, assessment=assessment).awaits_label


def test_only_a_person_answers_a_suspected_collision(make_spec):
    campaign = Campaign.open(None, make_spec(evidence="hardware"), seed=0)
    trial_id = campaign.propose().id
    trial = campaign.record(trial_id, False, "timeout", assessment=LIGHT_CONTACT, source="hook")
    assert trial.needs_review
    assert not campaign.record(trial_id, False, "timeout").needs_review


def test_detector_decides_over_the_scorer(make_spec, run_to_completion):
    spec = make_spec(evidence="hardware", success_detector=TOPIC_DETECTOR)
    campaign = Campaign.open(None, spec, seed=0)
    verdict = run_to_completion(campaign, lambda trial: {"assessment": DETECTED_SUCCESS})
    assert (verdict.decision, verdict.counts.disagreements) == ("GO", 44)
    assert (campaign.trial(1).source, campaign.trial(1).monitor_outcome) == ("detector", "failure")


@pytest.mark.parametrize("evidence", ["sim", "hardware"])
@pytest.mark.parametrize("detector_outcome", [None, "unknown"])
def test_scorer_does_not_replace_a_silent_detector(make_spec, evidence, detector_outcome):
    spec = make_spec(evidence=evidence, success_detector=TOPIC_DETECTOR)
    campaign = Campaign.open(None, spec, seed=0)
    assessment = Assessment("success", detector_outcome=detector_outcome)
    assert campaign.record(campaign.propose().id, assessment=assessment).awaits_label


def test_detector_is_frozen_by_content(tmp_path, run_to_completion):
    project = tmp_path / "project"
    project.mkdir()
    (project / "detector.py").write_text("THRESHOLD = 0.9\nclass Seated: ...\n")
    (project / "spec.yaml").write_text(
        "conditions: {mass: {range: [0.1, 0.4]}}\nexplore: {trials: 0}\n"
        "success_detector: {object: 'detector.py:Seated'}\n"
    )
    with Campaign.open(project / "run", Spec.load(project / "spec.yaml"), seed=0) as campaign:
        run_to_completion(campaign)
    copy = shutil.copytree(project, tmp_path / "copy")
    Campaign.open(copy / "run", Spec.load(copy / "spec.yaml")).close()
    archive = shutil.copytree(project / "run", tmp_path / "archive" / "run")
    shutil.rmtree(project)
    (copy / "detector.py").write_text("THRESHOLD = 0.1\nclass Seated: ...\n")
    verdict = Campaign.read(copy / "run").verdict()
    assert verdict.decision == "UNDECIDED" and "success_detector.detector.py" in verdict.summary
    with pytest.raises(Refused, match="success_detector"):
        Campaign.open(copy / "run", Spec.load(copy / "spec.yaml"))
    assert Campaign.read(archive).verdict().decision == "GO"


def test_resume_may_rename_a_signal_but_not_change_its_meaning(make_spec, tmp_path):
    signal = {"topic": "/plc/state", "field": "data", "values": [1]}
    Campaign.open(tmp_path, make_spec(success_detector=signal)).close()
    renamed = signal | {"topic": "/cell_2/plc/state"}
    Campaign.open(tmp_path, make_spec(success_detector=renamed, hooks={"notify": "true"})).close()
    with pytest.raises(Refused, match=r"success_detector\.values"):
        Campaign.open(tmp_path, make_spec(success_detector=signal | {"values": [1, 3]}))
