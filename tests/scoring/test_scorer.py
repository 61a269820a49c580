import json
import pickle
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robogate_ros.domain.signals import Event, Stream
from robogate_ros.domain.units import GRAVITY
from tests.scoring.nominal_models import build_calibrated_model
from tests.scoring.signal_edits import CONFIDENT_SUCCESS, add_events, get_prediction, map_stamps
from tests.scoring.simulated_trial import simulate_trial

LIMITS = {"force": 6.0, "phases": {"carry": {"z": 5.0}}}


def flatten_value(value):
    """Return the leaves of a nested value, by their path."""
    if not isinstance(value, dict | list | tuple):
        return {(): value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {(key, *path): leaf for key, item in items for path, leaf in flatten_value(item).items()}


def assert_assessments_match(actual, expected):
    actual, expected = (flatten_value(asdict(replace(a, lesson=""))) for a in (actual, expected))
    assert actual == {
        path: pytest.approx(leaf, rel=1e-6, abs=1e-8) if isinstance(leaf, float) else leaf
        for path, leaf in expected.items()
    }


def feed_batches(scorer, signals, boundaries, delays):
    """Split `signals` at `boundaries`, with each stream in `delays` arriving that much later."""
    for start, end in pairwise([-np.inf, *sorted(boundaries), np.inf]):
        delayed_streams = {
            name: getattr(signals, name).between(start - delay, end - delay)
            for name, delay in delays.items()
        }
        scorer.feed(replace(signals.between(start, end), **delayed_streams))
    return scorer.finish()


def drop_random_samples(signals, seed):
    """Lose a third of the samples, as on a congested network."""
    rng, streams = np.random.default_rng(seed), {}
    for name in ("joints", "wrench", "command"):
        stream = getattr(signals, name)
        mask = rng.random(len(stream)) < 0.65
        streams[name] = Stream(stream.t[mask], stream.values[mask])
    return replace(signals, **streams)


@settings(max_examples=30)
@given(
    boundaries=st.lists(st.floats(0, 5), max_size=60),
    period=st.sampled_from([0.013, 0.05, 0.37, 9.0]),
    delays=st.fixed_dictionaries({n: st.floats(0, 0.09) for n in ("wrench", "gripper", "command")}),
    trial_options=st.sampled_from(
        [
            {"robot": "fr3", "driver_rates": True},
            {"task": "insert", "misalignment": 0.005, "driver_rates": True},
            {"friction": 0.1, "mass": 1.0},
            {"speed": 2.5},
        ]
    ),
)
def test_assessment_is_independent_of_batching(boundaries, period, delays, trial_options):
    trial = simulate_trial(**trial_options)
    marks = Event(1.0, "mark_begin", "custom"), Event(1.5, "mark_end")
    signals = replace(drop_random_samples(trial.signals, 0), events=marks + trial.signals.events)
    options = {"reference": build_calibrated_model(trial.task), "limits": LIMITS}
    expected = trial.score(signals, **options)
    boundaries = [*boundaries, *np.arange(0, 5, period)]
    actual = feed_batches(trial.build_scorer(**options), signals, boundaries, delays)
    assert expected.outcome != "void"
    assert_assessments_match(actual, expected)


def test_assessment_is_independent_of_the_clock_origin():
    trial = simulate_trial()
    events = [replace(event, t=event.t + 4096) for event in trial.signals.events]
    signals = add_events(map_stamps(trial.signals, lambda t: t + 4096), *events)
    assert_assessments_match(trial.score(signals, limits=LIMITS), trial.score(limits=LIMITS))


def test_prediction_tolerates_lost_samples_and_uneven_stamps():
    trial = simulate_trial("fr3", driver_rates=True)
    assessment = trial.score_with_goal(drop_random_samples(trial.signals, 1))
    assert get_prediction(assessment) == CONFIDENT_SUCCESS
    assert assessment.measures["mass"] == pytest.approx(0.5, abs=0.02)


def test_snapshot_describes_the_current_grasp():
    trial = simulate_trial()
    scorer = trial.build_scorer()
    assert scorer.live is None
    scorer.feed(trial.signals.between(0, trial.truth.lift_time + 0.7))
    snapshot = scorer.live
    assert (snapshot.interval, snapshot.is_holding) == ("carry", True)
    assert snapshot.mass == pytest.approx(0.5, abs=0.02)
    assert snapshot.wrench[2] == pytest.approx(-0.5 * GRAVITY, abs=1.5)
    assert snapshot.load_margin == pytest.approx(2 * 0.9 * 40 / (0.5 * GRAVITY), rel=0.25)
    assert snapshot.contacts.points.mean(axis=0) == pytest.approx(snapshot.pose[:3, 3])
    assert {
        "force",
        "width",
        "epsilon",
        "load_margin",
        "tracking_error",
    } <= snapshot.scores().keys()


@pytest.mark.parametrize("options", [{}, {"friction": 0.1, "mass": 1.0}, {"approach_noise": 0.2}])
def test_assessment_is_finite_plain_data(options):
    model = build_calibrated_model("pick_place")
    assessment = simulate_trial(**options).score(reference=model, limits=LIMITS)
    data = json.loads(json.dumps(asdict(assessment), allow_nan=False))
    assert data["measures"] == assessment.measures


def test_memory_is_bounded_over_a_long_stream():
    trial = simulate_trial()
    scorer = trial.build_scorer(reference=build_calibrated_model("pick_place"))
    period = trial.signals.joints.t[-1] + 0.01

    def measure_size_after(repetitions):
        for index in repetitions:
            scorer.feed(map_stamps(trial.signals, lambda t, offset=index * period: t + offset))
        return len(pickle.dumps(scorer))

    initial_size = measure_size_after(range(60))
    assert measure_size_after(range(60, 150)) < 1.02 * initial_size
