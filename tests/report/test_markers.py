"""The geometry and text of the RViz markers."""

from dataclasses import replace

import numpy as np
import pytest
from transforms3d.quaternions import quat2mat

from robogate_ros import Campaign, Comparison, RiskModel, Spec
from robogate_ros.campaign.deployment_state import DeploymentState
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.report.markers.proposal import build_proposal_shapes, get_declared_position
from robogate_ros.report.markers.proposal_view import ProposalView, RiskModelCache
from robogate_ros.report.markers.scene import build_arm_shapes, build_scene_shapes
from robogate_ros.report.markers.shapes import GREEN, RED, MarkerType, build_cylinder, build_text
from robogate_ros.report.markers.status import (
    build_deployment_shapes,
    build_health_shapes,
    build_verdict_shapes,
)
from robogate_ros.report.markers.tool import ToolTrail
from robogate_ros.scoring.scorer import Scorer
from sim_bridge.bullet.object_position import compute_object_position
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert

SPEC = Spec.from_dict(
    {"conditions": {"x": {"range": [0.3, 0.6]}, "y": {"range": [-0.2, 0.2]}, "size": 0.05}}
)
GO_VERDICT = replace(Campaign.open(None, SPEC).verdict(), decision="GO")


def join_text(shapes):
    return " ".join(shape.text for shape in shapes if shape.text)


def compute_endpoints(cylinder):
    offset = quat2mat(np.roll(cylinder.orientation, 1))[:, 2] * cylinder.size[2] / 2
    return np.array([cylinder.position - offset, cylinder.position + offset])


def simulate_until_carry(**conditions):
    """Return the tool's shapes, the scorer's snapshot and the scene's shapes during the carry."""
    profile, trail = load_profile("ur5e"), ToolTrail()
    scorer = Scorer(SPEC, profile, conditions)
    with Cell(profile) as cell:
        cell.begin(conditions, 0, ScriptedExpert())
        while not (scorer.live and scorer.live.interval == "carry"):
            assert not cell.finished
            scorer.feed(cell.advance(0.05))
            trail.add_sample(scorer.live)
        tool_pose = profile.chain.tool_poses(cell.joints)
        return trail.build_shapes(tool_pose), scorer.live, build_scene_shapes(cell.scene())


@pytest.mark.parametrize("end", [(0, 0, -1), (0, 0, 1), (1, 2, -3), (-1, 0.5, 0)])
def test_cylinder_joins_its_two_points(end):
    endpoints = compute_endpoints(build_cylinder("arm", (0, 0, 0), end, 0.1, RED))
    assert np.allclose(sorted(endpoints, key=np.linalg.norm), [(0, 0, 0), end])


@pytest.mark.parametrize("robot", BUILTIN_PROFILES)
def test_arm_shapes_reach_from_the_base_to_the_flange(robot):
    profile = load_profile(robot)
    shapes = build_arm_shapes(profile, profile.home)
    endpoints = np.concatenate([compute_endpoints(shape) for shape in shapes])
    flange = (profile.chain.link_poses(profile.home)[-1] @ profile.chain.flange)[:3, 3]
    for point in (np.zeros(3), flange):
        assert np.linalg.norm(endpoints - point, axis=1).min() < 1e-3
    assert build_arm_shapes(profile, profile.home * np.nan) == []


def test_status_is_green_only_with_go_and_gives_the_reason_otherwise():
    assert build_verdict_shapes(GO_VERDICT, True)[0].colour == GREEN
    stopped = build_verdict_shapes(GO_VERDICT, False, "wrench stale")
    state = DeploymentState(withdrawn="too heavy")
    withdrawn = build_deployment_shapes(GO_VERDICT, state, False, "")
    assert GREEN not in [shape.colour for shape in stopped + withdrawn]
    assert join_text(stopped).startswith("NOT GO") and "wrench stale" in join_text(stopped)
    assert join_text(withdrawn).startswith("GO WITHDRAWN") and "too heavy" in join_text(withdrawn)
    assert join_text(build_health_shapes({"a": "", "b": "silent"})) == "a: ok b: FAULT, silent"


def test_status_without_a_verdict_shows_only_a_latched_stop():
    assert build_verdict_shapes(None, False) == []
    assert join_text(build_verdict_shapes(None, False, "wrench stale")) == "STOPPED wrench stale"


@pytest.mark.parametrize(("text", "expected"), [("pièce", "piece"), ("箱", "?")])
def test_text_is_reduced_to_ascii(text, expected):
    assert build_text("a", text, (0, 0, 0), 1, RED).text == expected


def test_tool_shapes_show_weight_friction_cones_and_intervals():
    shapes, snapshot, scene = simulate_until_carry(mass=1.0, friction=0.8, grip_force=30)
    (arrow,) = [shape for shape in shapes if shape.marker_type == MarkerType.ARROW]
    direction = np.subtract(arrow.points[1], arrow.points[0])
    assert direction[2] < -0.9 * np.linalg.norm(direction)
    (cones,) = [shape for shape in shapes if shape.marker_type == MarkerType.LINE_LIST]
    edge = np.subtract(cones.points[1], cones.points[0])
    cosine = abs(edge @ snapshot.pose[:3, 1]) / np.linalg.norm(edge)
    assert np.tan(np.arccos(cosine)) == pytest.approx(0.8, abs=0.01)
    assert cones.colour == GREEN
    assert all(label in join_text(shapes) for label in ("grasp", "lift", "carry", "holds"))
    grasp_centre = np.add(cones.points[0], cones.points[-4]) / 2
    assert min(np.linalg.norm(solid.position - grasp_centre) for solid in scene) < 0.01


def test_grasp_of_an_undeclared_object_is_unknown_and_not_green():
    shapes, *_ = simulate_until_carry()
    assert "margin unknown" in join_text(shapes)
    assert GREEN not in [shape.colour for shape in shapes]


def test_proposal_shows_the_object_position_and_higher_risk_where_trials_failed():
    matrix = SPEC.space.from_unit_cube(np.random.default_rng(0).random((80, 2)))
    model = RiskModel.fit(SPEC, matrix, matrix[:, 0] < 0.5)
    preview, *shapes = build_proposal_shapes(SPEC, {"x": 0.4, "y": 0.1, "size": 0.05}, model)
    assert preview.position == (0.4, 0.1, 0.025) and preview.colour[3] < 1
    tiles = [shape for shape in shapes if shape.marker_type == MarkerType.CUBE]
    far_heights, near_heights = (
        [tile.size[2] for tile in tiles if tile.position[0] == x] for x in (0.6, 0.3)
    )
    assert len(tiles) == 25 and min(far_heights) > 5 * max(near_heights)


def test_predicted_object_position_matches_the_simulator():
    profile, conditions = load_profile("panda"), {"placement": "far", "object_y": 0.03}
    with Cell(profile) as cell:
        cell.begin(conditions, 5)
        expected = cell.observe().object_pose[:2]
    position = compute_object_position(profile, "pick_place", conditions)
    assert position == pytest.approx(expected, abs=1e-3)


def test_risk_model_cache_refits_only_as_the_trial_count_grows(monkeypatch):
    monkeypatch.setattr(Campaign, "risk_model", lambda campaign: len(campaign.trials))
    campaign, fitted_counts = Campaign.open(None, SPEC), set()
    cache = RiskModelCache(campaign)
    for trial_count in range(1, 301):
        campaign.propose("certify")
        fitted_counts.add(cache.get_model())
        assert cache.get_model() > 0.9 * trial_count
    assert len(fitted_counts) < 50


def test_proposal_view_of_a_comparison_shows_no_risk():
    with Comparison.open(None, SPEC.replace(policy="old"), SPEC.replace(policy="new")) as pair:
        for campaign in pair.campaigns:
            campaign.record(campaign.propose("explore").id, True)
        driver = LiveDriver(TrialStateMachine(pair))
        view = ProposalView(driver, get_declared_position)
        driver.publish_state()
        assert view.is_outdated()
        text = join_text(view.build_shapes())
        assert "proposed" in text and "risk" not in text and not view.is_outdated()
