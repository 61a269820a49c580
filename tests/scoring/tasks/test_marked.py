"""The user's own task, whose stages are marked."""

import json
from dataclasses import replace

import pytest

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.reference import reference_for
from robogate_ros.domain.signals import Event, Signals
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from robogate_ros.scoring.scorer import score_trial
from tests.scoring.nominal_models import simulate_good_episodes
from tests.scoring.signal_edits import (
    UNCERTAIN_SUCCESS,
    add_events,
    feed_windows,
    get_alarm_names,
    get_prediction,
    index_by_kind,
)
from tests.scoring.simulated_trial import simulate_trial
from tests.scoring.tasks.sequences import append_rest, build_marks

TENDING = {"name": "tending", "stages": ["fetch", "load"], "failure_modes": ["not_seated"]}


def mark_stages(trial, signals=None):
    """Return the signals with `fetch` and `load` marked, and without the policy's "done"."""
    truth = trial.truth
    marks = (0.3, "fetch"), (truth.lift_time + 0.3, "load"), (truth.release_time + 0.3, "")
    return add_events(replace(signals or trial.signals, events=()), *build_marks(*marks))


@pytest.mark.parametrize("task", ["push", TENDING])
@pytest.mark.parametrize(
    "options", [{}, {"flaw": "early_release"}, {"flaw": "stall"}, {"friction": 0.1, "mass": 1.0}]
)
def test_outcome_is_provisional_whatever_happens_to_the_object(task, options):
    assert get_prediction(simulate_trial(**options).score(task=task)) == UNCERTAIN_SUCCESS


def test_declared_goal_gives_a_provisional_failure():
    monitor = {"goal": simulate_trial().release_position}
    assessment = simulate_trial(flaw="wrong_place", seed=4).score(task="serve", monitor=monitor)
    assert get_prediction(assessment) == ("failure", "misalignment", True)


def test_marks_are_the_intervals_and_the_last_stage_completes_the_task():
    trial = simulate_trial()
    signals = mark_stages(trial)
    assessment = trial.score(signals, task=TENDING)
    intervals = [interval for interval in assessment.intervals if interval.kind != "contact"]
    assert [interval.kind for interval in intervals] == ["fetch", "load"]
    assert intervals[1].end == pytest.approx(trial.truth.release_time + 0.3, abs=0.03)
    assert intervals[1].scores["load_margin"] > 1
    expected_cycle_time = trial.score().measures["cycle_time"] + 0.3
    assert assessment.measures["cycle_time"] == pytest.approx(expected_cycle_time, abs=0.1)
    streamed = feed_windows(trial.build_scorer(task=TENDING), signals, 0.07)
    assert streamed.measures == pytest.approx(assessment.measures)


def test_stage_limit_applies_to_its_stage_alone_and_also_to_a_set_down():
    trial = simulate_trial()
    start, end = trial.truth.contact_time, trial.truth.release_time
    signals = mark_stages(trial, trial.add_force(start, end, [0, 0, 60]))

    def list_violations(**phases):
        assessment = trial.score(signals, task=TENDING, limits={"phases": phases})
        assert not assessment.unmeasured_limits
        return [violation.text.split(" force")[0] for violation in assessment.breaches]

    assert list_violations(fetch={"z": 40}) == []
    assert list_violations(load={"z": 40}) == ["load z"]
    assert list_violations(load={"z": 200}, contact={"z": 40}) == []
    assert list_violations(load={"x": 200}, contact={"z": 40}) == ["contact z"]


def test_limit_of_a_stage_that_was_never_marked_is_unmeasured_if_any_force_exceeded_it():
    trial = simulate_trial()
    exceeded, respected = (
        trial.score(task=TENDING, limits={"phases": {"load": {"z": limit}}}) for limit in (3, 200)
    )
    assert "'load' was not detected" in exceeded.unmeasured_limits["phases"]
    assert not respected.unmeasured_limits


@pytest.mark.parametrize(
    ("task", "expected_mode"),
    [("push", None), (TENDING, None), (TENDING | {"contact_stages": ["load"]}, "collision")],
)
def test_contact_is_a_collision_only_outside_the_contact_stages(task, expected_mode):
    trial = simulate_trial()
    signals = mark_stages(trial, trial.add_force(0.5, 0.7, [70, 0, 70]))
    assert trial.score(signals, task=task).failure_mode == expected_mode


@pytest.mark.parametrize("events", [[], build_marks((0.3, "fetch"), (2.0, "load"))])
def test_timeout_counts_the_motion_and_not_the_wait_for_a_person(events):
    trial = simulate_trial()
    signals = add_events(append_rest(trial.signals, 8), *events)
    assessment = trial.score(signals, task=TENDING, monitor={"timeout": trial.truth.duration + 1})
    assert (*get_prediction(assessment), assessment.alarms) == (*UNCERTAIN_SUCCESS, ())
    late = trial.score(signals, task=TENDING, monitor={"timeout": 2})
    assert get_prediction(late) == ("failure", "timeout", False)
    assert "timeout" in get_alarm_names(late)


def test_done_completes_the_task():
    trial = simulate_trial()
    signals = replace(trial.signals, events=(Event(2.0, "done"),))
    assessment = trial.score(signals, task=TENDING, monitor={"timeout": 3})
    assert (assessment.failure_mode, assessment.termination) == (None, "right")


def test_labelled_trials_without_a_gripper_signal_train_the_scores_of_each_stage():
    trial, (samples, _) = simulate_trial(), simulate_good_episodes("pick_place")
    topics = trial.profile.topics.model_copy(update={"gripper": None})
    profile = replace(trial.profile, topics=topics)
    monitor = {"false_alarm_rate": 0.2}
    spec = trial.build_spec(task=TENDING, explore={"trials": 0}, monitor=monitor)

    def score_sample(sample, signals=None, model=None):
        signals = replace(mark_stages(sample, signals), gripper=Signals().gripper)
        return score_trial(spec, profile, {}, signals, model)

    with Campaign.open(None, spec, seed=0) as campaign:
        for sample in samples[:24]:
            campaign.record(campaign.propose("certify").id, True, assessment=score_sample(sample))
        model = NominalModel.from_dict(json.loads(json.dumps(reference_for(campaign).to_dict())))
    assert model.goal is None
    good = score_sample(trial, model=model)
    assert get_prediction(good) == UNCERTAIN_SUCCESS
    stages = index_by_kind(good.intervals)
    assert all(stages[stage].scores.keys() >= {"ci_mse", "surprise"} for stage in TENDING["stages"])
    pushed = score_sample(trial, trial.add_force(0.6, 0.8, [12, 0, 0]), model)
    assert "in the stage fetch" in next(a.text for a in pushed.alarms if a.name == "surprise")
    astray = score_sample(simulate_trial(flaw="wrong_place", seed=4), model=model)
    assert (
        index_by_kind(astray.intervals)["load"].scores["ci_mse"]
        > 3 * stages["load"].scores["ci_mse"]
    )
