"""The RViz markers of a task's goal and stages."""

from dataclasses import replace

import numpy as np
import pytest

from robogate_ros.report.markers.shapes import GREY
from robogate_ros.report.markers.task import build_stage_shapes
from robogate_ros.report.markers.tool import ToolTrail
from tests.scoring.signal_edits import add_events
from tests.scoring.simulated_trial import simulate_trial
from tests.scoring.tasks.sequences import build_marks

REGION = {"x": [0.4, 0.55], "y": [0.1, 0.25], "z": [0.01, 0.1]}


def build_trial_shapes(end_time, **keys):
    trial, trail = simulate_trial(), ToolTrail()
    marks = build_marks((0.3, "fetch"), (2.0, "load"))
    signals, scorer = (
        add_events(replace(trial.signals, events=()), *marks),
        trial.build_scorer(**keys),
    )
    for start in np.arange(0, end_time, 0.1):
        scorer.feed(signals.between(start, start + 0.1))
        trail.add_sample(scorer.live)
    return trail.build_shapes()


def select_shapes(shapes, namespace):
    return [shape for shape in shapes if shape.namespace == namespace]


def test_goal_region_is_drawn_as_the_twelve_edges_of_its_box():
    edges, label = select_shapes(build_trial_shapes(0.5, monitor={"goal": REGION}), "goal")
    points = np.array(edges.points)
    assert np.c_[points.min(axis=0), points.max(axis=0)] == pytest.approx(
        np.array([*REGION.values()])
    )
    lengths = np.linalg.norm(points[::2] - points[1::2], axis=1)
    assert sorted(lengths) == pytest.approx([0.09] * 4 + [0.15] * 8)
    assert label.text == "goal region"


def test_goal_point_is_drawn_as_the_circle_of_its_tolerance():
    circle, _ = select_shapes(build_trial_shapes(0.5, monitor={"goal": [0.4, 0.2, 0.02]}), "goal")
    assert np.linalg.norm(np.subtract(circle.points, [0.4, 0.2, 0.02]), axis=1) == pytest.approx(
        0.03
    )


def test_own_stages_are_listed_and_the_current_one_has_the_colour_of_its_trail():
    shapes = build_trial_shapes(3, task={"name": "tending", "stages": ["fetch", "load", "close"]})
    fetch, load, close = select_shapes(shapes, "stages")
    assert [fetch.text, load.text, close.text] == ["1. fetch", "> 2. load <", "3. close"]
    trail_colours = {shape.text: shape.colour for shape in select_shapes(shapes, "trail")}
    assert GREY != load.colour == trail_colours["load"] != trail_colours["fetch"]
    assert not select_shapes(shapes, "goal")


def test_long_stage_list_is_cut_around_the_current_stage():
    texts = [shape.text for shape in build_stage_shapes([f"s{n}" for n in range(1, 31)], "s20")]
    assert len(texts) == 8
    assert "> 20. s20 <" in texts
