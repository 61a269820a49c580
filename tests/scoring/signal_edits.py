"""Modifications of recorded signals, and accessors of assessments."""

from dataclasses import replace

import numpy as np

from robogate_ros.domain.signals import STREAM_NAMES, Signals, Stream

FORCE_LIMIT = {"force": 60}
CONFIDENT_SUCCESS, UNCERTAIN_SUCCESS = ("success", None, False), ("success", None, True)


def edit_stream(signals, name, start, end, transform):
    """Apply `transform` to the values of the stream `name` from `start` to `end` (s)."""
    stream = getattr(signals, name)
    values, mask = stream.values.copy(), (stream.t >= start) & (stream.t < end)
    values[mask] = transform(values[mask])
    return replace(signals, **{name: Stream(stream.t, values)})


def remove_samples(signals, name, start, end):
    stream = getattr(signals, name)
    remaining = Stream.concatenate([stream.between(0, start), stream.between(end, np.inf)])
    return replace(signals, **{name: remaining})


def add_events(signals, *events):
    return replace(signals, events=signals.events + events)


def map_stamps(signals, transform):
    """Return the streams with `transform` applied to their stamps, and no events."""
    streams = {name: getattr(signals, name) for name in STREAM_NAMES}
    return Signals(**{name: Stream(transform(s.t), s.values) for name, s in streams.items()})


def prepend_rest(signals, duration):
    """Return `signals`, after their first samples have lasted for `duration` (s)."""
    t, streams = np.arange(-duration, -0.001, 0.01), {}
    for name in STREAM_NAMES:
        if len(stream := getattr(signals, name)):
            rest = Stream(t, np.repeat(stream.values[:1], len(t), axis=0))
            streams[name] = Stream.concatenate([rest, stream])
    return replace(signals, **streams)


def feed_windows(scorer, signals, duration):
    """Feed the first 6 s in batches of `duration`, and return the assessment."""
    for start in np.arange(0, 6, duration):
        scorer.feed(signals.between(start, start + duration))
    return scorer.finish()


def get_prediction(assessment):
    return assessment.outcome, assessment.failure_mode, assessment.needs_label


def get_violation_kinds(assessment):
    return [violation.kind for violation in assessment.breaches]


def get_alarm_names(assessment):
    return {alarm.name for alarm in assessment.alarms}


def index_by_kind(intervals):
    return {interval.kind: interval for interval in intervals}
