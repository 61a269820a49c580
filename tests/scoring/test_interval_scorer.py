from dataclasses import replace

import pytest

from robogate_ros.domain.signals import Event
from tests.scoring.signal_edits import index_by_kind
from tests.scoring.simulated_trial import simulate_trial


def test_interval_names_the_score_nearest_its_limit():
    assessment = simulate_trial(mass=1.0, friction=0.25).score(limits={"force": 100})
    assert all(i.signal in i.scores and i.limit for i in assessment.intervals)
    lift = index_by_kind(assessment.intervals)["lift"]
    assert (lift.signal, lift.limit) == ("load_margin", 1.0)
    assert lift.margin == pytest.approx(1 - 1 / lift.scores["load_margin"])


def test_marks_become_scored_intervals():
    trial = simulate_trial()
    marks = Event(0.5, "mark_begin", "aim"), Event(0.9, "mark_end"), Event(2, "mark_begin", "pour")
    intervals = index_by_kind(trial.score(replace(trial.signals, events=marks)).intervals)
    assert (intervals["aim"].start, intervals["aim"].end) == (0.5, 0.9)
    assert intervals["pour"].end == pytest.approx(trial.signals.joints.t[-1], abs=0.05)
    assert intervals["pour"].scores["force"] > 4
