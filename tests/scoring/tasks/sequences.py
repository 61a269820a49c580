"""Longer trials, joined from the signals of short ones."""

import numpy as np

from robogate_ros.domain.signals import Event, Signals, Stream

STREAMS = ("joints", "wrench", "command", "gripper")
TRANSITION_DURATION_S = 2.0


def reverse_signals(signals):
    """Play `signals` backwards: the arm carries the object from its goal to its start."""
    end = signals.joints.t[-1]
    streams = {name: getattr(signals, name).between(0, end + 1e-9) for name in STREAMS}
    return Signals(**{name: Stream(end - s.t[::-1], s.values[::-1]) for name, s in streams.items()})


def join_signals(*parts, transition_duration_s=TRANSITION_DURATION_S):
    """Join `parts`, with a smooth transition of each stream between them, and drop their events."""
    streams = {name: getattr(parts[0], name) for name in STREAMS}
    for part in parts[1:]:
        offset = streams["joints"].t[-1] + transition_duration_s
        for name, first in streams.items():
            second = getattr(part, name)
            if name == "wrench":  # One sensor has one bias.
                bias = np.median(second.values[:10], axis=0) - np.median(first.values[:10], axis=0)
                second = Stream(second.t, second.values - bias)
            t = np.arange(first.t[-1], offset + second.t[0] - 0.005, 0.01)[1:]
            weights = (1 - np.cos(np.linspace(0, np.pi, len(t))))[:, None] / 2
            values = first.values[-1] + weights * (second.values[0] - first.values[-1])
            if name == "wrench":  # A constant wrench would be frozen.
                values += np.random.default_rng(0).normal(0, 0.01, values.shape)
            pieces = [first, Stream(t, values), Stream(second.t + offset, second.values)]
            streams[name] = Stream.concatenate(pieces)
    return Signals(**streams)


def append_rest(signals, duration_s):
    """Return `signals`, followed by an arm at rest, as while a person decides on a label."""
    last_samples = {name: getattr(signals, name).values[-1:] for name in STREAMS}
    rest = Signals(**{name: Stream(np.zeros(1), row) for name, row in last_samples.items()})
    return join_signals(signals, rest, transition_duration_s=duration_s)


def build_marks(*marks):
    """Return the events of `marks`, each a time in s and a name, or "" for the end of a mark."""
    return [Event(t, "mark_begin" if name else "mark_end", name) for t, name in marks]
