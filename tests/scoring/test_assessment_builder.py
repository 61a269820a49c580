import pytest

from robogate_ros.domain.signals import Event
from tests.scoring.signal_edits import add_events
from tests.scoring.simulated_trial import simulate_trial


@pytest.mark.parametrize(("flaw", "termination"), [("late_done", "late"), ("silent", "never")])
def test_late_or_missing_done_is_still_a_success(flaw, termination):
    assessment = simulate_trial(flaw=flaw).score()
    assert (assessment.outcome, assessment.termination) == ("success", termination)


def test_termination_uses_the_first_done_event():
    trial = simulate_trial()
    assert trial.score(add_events(trial.signals, Event(0.5, "done"))).termination == "early"
