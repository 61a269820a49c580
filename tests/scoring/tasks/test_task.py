import math
from dataclasses import replace

import pytest

from examples.custom_task import ServeCupTask
from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.signals import Event
from robogate_ros.domain.task_definition import TASK_DEFINITIONS, TaskDefinition
from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.tasks.registry import TASKS, build_task
from robogate_ros.scoring.tasks.task import OutcomePrediction, Task
from tests.scoring.signal_edits import (
    CONFIDENT_SUCCESS,
    add_events,
    get_alarm_names,
    get_prediction,
    get_violation_kinds,
    index_by_kind,
    remove_samples,
)
from tests.scoring.simulated_trial import simulate_trial


class PressTask(Task):
    """Its stage `press` runs from 0.4 s to 0.8 s, after which it is always a success."""

    def __init__(self, contact_stages=(), failure_mode=None):
        self.definition = TaskDefinition("press", ("press",), contact_stages=contact_stages)
        self._failure_mode = failure_mode

    def update_stages(self, state, tracker):
        tracker.timeline.enter_stage("press" if 0.4 <= state.t < 0.8 else "free", state.t)

    def classify_outcome(self, features):
        return OutcomePrediction(self._failure_mode, "the button was pressed")

    def compute_margins(self, features):
        return {"unknown": math.nan, "peak_force": 0.0}


def test_custom_task_gives_its_own_stages_margins_and_completion():
    assessment = simulate_trial().score_with_goal(parts={"task": ServeCupTask()})
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    intervals = index_by_kind(assessment.intervals)
    assert intervals.keys() == {"pick_up", "serve", "contact"}
    assert intervals["pick_up"].end == intervals["serve"].start
    assert intervals["serve"].scores["force"] > 0.5 * GRAVITY
    assert assessment.measures["slosh_margin"] > 0
    expected_cycle_time = simulate_trial().score().measures["cycle_time"]
    assert assessment.measures["cycle_time"] == pytest.approx(expected_cycle_time, abs=0.2)
    assert assessment.termination == "right"


def test_custom_task_gives_its_own_failure_mode():
    assessment = simulate_trial(speed=2.5).score_with_goal(parts={"task": ServeCupTask()})
    assert get_prediction(assessment) == ("failure", "spill", False)
    assert assessment.measures["slosh_margin"] < 0


def test_custom_task_stage_in_progress_is_in_the_snapshot_and_ends_with_the_signals():
    trial = simulate_trial()
    scorer, end = trial.build_scorer(parts={"task": ServeCupTask()}), trial.truth.lift_time + 0.7
    scorer.feed(trial.signals.between(0, end))
    assert scorer.live.interval == "serve"
    assert index_by_kind(scorer.finish().intervals)["serve"].end == pytest.approx(end, abs=0.05)


def test_custom_task_is_subject_to_limits_stops_and_signal_faults():
    trial = simulate_trial()

    def score_signals(signals, **options):
        return trial.score(signals, parts={"task": PressTask()}, **options)

    assert get_violation_kinds(score_signals(trial.signals, limits={"force": 3})) == ["limit"]
    assert score_signals(add_events(trial.signals, Event(1, "stop"))).failure_mode == "stop"
    assert score_signals(remove_samples(trial.signals, "joints", 1, 2)).outcome == "void"


@pytest.mark.parametrize("build_custom_task", [ServeCupTask, PressTask])
def test_custom_task_success_after_the_time_limit_is_a_timeout(build_custom_task):
    assessment = simulate_trial().score(parts={"task": build_custom_task()}, monitor={"timeout": 2})
    assert assessment.failure_mode == "timeout"
    assert "timeout" in get_alarm_names(assessment)


def test_contact_in_a_contact_stage_is_no_collision_but_stays_under_the_limits():
    trial = simulate_trial()
    signals = trial.add_force(0.5, 0.7, [0, 0, 50])
    assert trial.score(signals, parts={"task": PressTask()}).failure_mode == "collision"
    assessment = trial.score(signals, parts={"task": PressTask(["press"])}, limits={"force": 45})
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    assert get_violation_kinds(assessment) == ["limit"]


def test_custom_margins_are_finite_and_replace_no_measure():
    measures = simulate_trial().score(parts={"task": PressTask()}).measures
    assert "unknown" not in measures
    assert measures["peak_force"] > 0.5 * GRAVITY


def test_undeclared_failure_mode_is_rejected():
    with pytest.raises(BadInput, match=r"unknown failure mode 'stuck'.*miss, slip"):
        simulate_trial().score(parts={"task": PressTask(failure_mode="stuck")})


def test_undeclared_stage_is_rejected():
    task = PressTask()
    task.definition = TaskDefinition("press", ("push",))
    with pytest.raises(BadInput, match=r"unknown stage 'press'.*free, push"):
        simulate_trial().score(parts={"task": task})


@pytest.mark.parametrize(
    ("method", "error"),
    [
        ("def update_stages(self, state, tracker): 1 / 0", "ZeroDivisionError"),
        ("def classify_outcome(self, features): return True", "expected an OutcomePrediction"),
        ("def compute_margins(self, features): return {'a': 'wide'}", "ValueError"),
    ],
)
def test_error_in_a_task_that_the_spec_names_needs_a_label_and_keeps_the_limits(
    method, error, tmp_path
):
    path = tmp_path / "faulty_task.py"
    path.write_text(f"from {__name__} import PressTask\nclass Faulty(PressTask):\n    {method}")
    limits = {"force": 3, "phases": {"press": {"z": 500}}}
    assessment = simulate_trial().score(task={"object": f"{path}:Faulty"}, limits=limits)
    assert get_prediction(assessment) == ("failure", "other", True)
    assert error in assessment.doubt
    assert get_violation_kinds(assessment) == ["limit"]
    assert assessment.unmeasured_limits.keys() == {"phases"}


def test_limit_for_a_phase_that_the_task_lacks_is_rejected():
    limits = {"phases": {"carry": {"z": 5}}}
    with pytest.raises(BadInput, match=r"unknown phase 'carry'.*free, press, contact"):
        simulate_trial().build_scorer(parts={"task": PressTask()}, limits=limits)


@pytest.mark.parametrize("name", TASK_DEFINITIONS)
def test_registry_builds_the_task_of_each_definition(name):
    spec = simulate_trial().build_spec(task=name)
    assert build_task(spec).definition is spec.task_definition


def test_registry_entries_alone_add_a_task_to_a_campaign(monkeypatch):
    monkeypatch.setitem(TASK_DEFINITIONS, "serve_cup", ServeCupTask.definition)
    monkeypatch.setitem(TASKS, "serve_cup", lambda spec: ServeCupTask())
    trial = replace(simulate_trial(speed=2.5), task="serve_cup")
    with Campaign.open(None, trial.build_spec(explore={"trials": 0})) as campaign:
        trial_id = campaign.propose().id
        campaign.record(trial_id, assessment=trial.score())
        assert campaign.trial(trial_id).failure_mode == "spill"
