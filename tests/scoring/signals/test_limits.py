from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.domain.signals import Stream
from robogate_ros.scoring.signals.limits import LimitChecker
from tests.scoring.signal_edits import FORCE_LIMIT, edit_stream, get_violation_kinds
from tests.scoring.simulated_trial import simulate_trial


def test_limit_checker_alarms_at_each_new_violation():
    trial = simulate_trial()
    signals = edit_stream(trial.add_force(1, 1.5, [90, 0, 0]), "wrench", 3, 3.1, lambda w: w + 90)
    checker = LimitChecker(trial.build_spec(limits=FORCE_LIMIT).limits, trial.profile)
    times, is_violated = [], []
    for start in np.arange(0, 4, 0.25):
        times += [alarm.t for alarm in checker.check_signals(signals.between(start, start + 0.25))]
        is_violated.append(bool(checker.active_violation))
    assert times == pytest.approx([1, 3])
    assert (is_violated[2], is_violated[5], is_violated[10]) == (False, True, False)


def test_limit_alarm_is_raised_in_the_batch_that_exceeds_it():
    trial = simulate_trial(driver_rates=True)
    values = trial.signals.wrench.values.copy()
    values[trial.signals.wrench.t.searchsorted(0.505), 0] += 80
    signals = replace(trial.signals, wrench=Stream(trial.signals.wrench.t, values))
    scorer = trial.build_scorer(limits=FORCE_LIMIT)
    assert not scorer.feed(signals.between(0, 0.5))
    (alarm,) = scorer.feed(signals.between(0.5, 0.51))
    assert (alarm.name, alarm.hard, alarm.t) == ("force", True, pytest.approx(0.506))
    assert get_violation_kinds(scorer) == ["limit"]
    assert scorer.limit_checker.force.peak == pytest.approx(80, abs=5)
