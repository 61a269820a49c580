"""Goals that are regions, follow conditions or are learned."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.goal import select_goal
from robogate_ros.scoring.scorer import Scorer
from robogate_ros.scoring.signals.tool_state import DEFAULT_STATE
from tests.scoring.signal_edits import CONFIDENT_SUCCESS, UNCERTAIN_SUCCESS, get_prediction
from tests.scoring.simulated_trial import simulate_trial

REGION = {"x": [0.3, 0.5], "y": [-0.1, 0.2], "z": [0.0, 0.1]}
CONDITIONS = {"goal_x": {"range": [0, 900], "unit": "mm"}, "goal_y": {"range": [-1, 1]}}
VECTORS = st.tuples(*[st.floats(-1, 1)] * 3)


def build_spec(goal):
    return Spec.from_dict({"conditions": CONDITIONS, "monitor": {"goal": goal}})


def build_region(position, low, high):
    """Return the region from `position` + `low` to `position` + `high`, in m."""
    bounds = zip(np.add(position, low).tolist(), np.add(position, high).tolist(), strict=True)
    return dict(zip("xyz", bounds, strict=True))


@given(position=VECTORS, rotation_vector=VECTORS)
def test_errors_are_those_to_the_nearest_point_of_a_region_on_any_mounting(
    position, rotation_vector
):
    mounting = Rotation.from_rotvec(rotation_vector).as_matrix()
    goal = select_goal(build_spec(REGION), {}, mounting=mounting)
    nearest = lsq_linear(mounting, position, np.transpose([*REGION.values()]), method="bvls").x
    x, y, z = position - mounting @ nearest
    state = DEFAULT_STATE._replace(**dict(zip("xyz", position, strict=True)))
    assert goal.compute_horizontal_error(state) == pytest.approx(np.hypot(x, y), abs=1e-6)
    assert goal.compute_height_error(state, state) == pytest.approx(z, abs=1e-6)


def test_point_is_declared_in_the_base_frame_of_an_inverted_arm():
    goal = select_goal(build_spec([0.4, 0.2, 0.5]), {}, mounting=np.diag([1, -1, -1]))
    assert goal.position == (0.4, -0.2, -0.5)


def test_goal_follows_conditions_in_their_units_and_is_unknown_without_them():
    trial = simulate_trial()
    x, y, z = trial.release_position
    spec = build_spec(["goal_x", "goal_y", z])

    def predict_outcome(**conditions):
        scorer = Scorer(spec, trial.profile, trial.conditions | conditions)
        return get_prediction(scorer.finish(trial.signals))

    assert predict_outcome(goal_x=1000 * x, goal_y=y) == CONFIDENT_SUCCESS
    assert predict_outcome(goal_x=1000 * x, goal_y=y + 0.1) == ("failure", "misalignment", False)
    assert predict_outcome(goal_x=1000 * x) == UNCERTAIN_SUCCESS


def test_region_whose_conditions_leave_it_empty_is_unknown():
    spec = build_spec(REGION | {"y": ["goal_y", 0.2]})
    assert select_goal(spec, {"goal_y": 0.1}).half_size == pytest.approx((0.1, 0.05, 0.05))
    assert select_goal(spec, {"goal_y": 0.3}) is None


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ((-0.1, -0.1, -0.1), (0.1, 0.1, 0.02), CONFIDENT_SUCCESS),
        ((-0.1, -0.005, -0.01), (0.1, 0.2, 0.2), CONFIDENT_SUCCESS),
        ((0.01, -0.1, -0.1), (0.1, 0.1, 0.1), ("failure", "misalignment", True)),
        ((0.05, -0.1, -0.1), (0.1, 0.1, 0.1), ("failure", "misalignment", False)),
        ((-0.1, -0.1, -0.1), (0.1, 0.1, -0.01), ("failure", "early_release", True)),
        ((-0.1, -0.1, -0.1), (0.1, 0.1, -0.05), ("failure", "early_release", False)),
        ((-0.1, -0.1, 0.02), (0.1, 0.1, 0.1), ("failure", "misalignment", True)),
    ],
)
def test_release_in_mid_air_succeeds_only_inside_the_region(low, high, expected):
    trial = simulate_trial(flaw="early_release")
    release = next(i for i in trial.score().intervals if i.kind == "release")
    position = trial.compute_tool_pose(release.event)[:3, 3]
    assessment = trial.score(monitor={"goal": build_region(position, low, high)})
    assert get_prediction(assessment) == expected
