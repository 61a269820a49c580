"""How the gripper released an object: the measurements and rules that transfer tasks share."""

import math

from robogate_ros.domain.units import CM_PER_M, GRAVITY, format_millimetres
from robogate_ros.scoring.goal import Goal
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.signals.tool_state import ToolState
from robogate_ros.scoring.tasks.deliveries import get_object_size
from robogate_ros.scoring.tasks.push import MAX_IDLE_DISTANCE, MIN_SLIDING_FRICTION, estimate_push
from robogate_ros.scoring.tasks.task import OutcomePrediction
from robogate_ros.scoring.tracking.contact_event import ContactEvent
from robogate_ros.scoring.tracking.features import TrialFeatures

MAX_RELEASE_HEIGHT = 0.02  # m above a goal point: a higher release is early
# An object three times as tall as it is wide topples at 18 degrees, or at 0.25 m/s if 4 cm wide.
MAX_TILT = math.radians(15)
MAX_RELEASE_SPEED = 0.15  # m/s
GRAZE_THRESHOLDS = 2.0  # a contact under this many contact thresholds moves no held object
SITE_RADIUS = 0.1  # m around a grasp or a release, within which contact belongs to it
MIN_SECURE_LOAD_MARGIN = 1.3  # a declared friction coefficient is rarely known any better
UNCERTAIN_LANDING = "it may still have come to rest in its place"


class ObjectRelease:
    """The release of one lifted object.

    Args:
        features: Those of the trial.
        grasp: The grasp that ended.
        state: The tool state at the release.

    Attributes:
        weight: The object's estimated weight, N.
        size: Its width, m.
        height_error: The tool's height above a successful release, m.
        contacts: The contacts of the carried object.
        support: The contact that bore the weight at the release, or None.
        support_height_error: As `height_error`, when that contact began. An object that has
            pivoted or slid in the gripper meets its support early.
        is_region: Whether the goal is a region, in which the object may land in any pose.
    """

    def __init__(self, features: TrialFeatures, grasp: Grasp, state: ToolState) -> None:
        self.features, self.grasp, self.state = features, grasp, state
        self.weight = (grasp.mass or 0.0) * GRAVITY
        self.size = get_object_size(grasp, features.declared_object.size)
        self.height_error = features.compute_height_error(state, grasp)
        self.contacts = features.get_object_contacts(grasp)
        supports = (
            contact
            for contact in self.contacts
            if contact.last_state.t > state.t - 0.1 and contact.peak_upward_force > self.weight / 2
        )
        self.support = next(supports, None)
        support_state = self.support.first_state if self.support else state
        self.support_height_error = features.compute_height_error(support_state, grasp)
        self.is_region = bool(features.goal and features.goal.half_size)
        later_states = (g.start_state for g in features.grasps if g.lift_state)
        self._next_grasp_state = next((s for s in later_states if s.t > state.t), None)
        self._retreat_end_time = self._next_grasp_state.t if self._next_grasp_state else math.inf

    def detect_early_release(self) -> OutcomePrediction | None:
        """Return a failure if the object was released high above its goal, with no support."""
        if self.support is None and self.height_error > (
            0 if self.is_region else MAX_RELEASE_HEIGHT
        ):
            goal = self.features.goal
            is_certain = goal and self.height_error > 1.5 * MAX_RELEASE_HEIGHT
            if goal and self.grasp.min_load_margin < MIN_SECURE_LOAD_MARGIN:
                # An object that has slid hangs low, and may already have been on its support.
                is_certain = (
                    is_certain and goal.compute_horizontal_error(self.state) > goal.max_error
                )
            height = f"{CM_PER_M * self.height_error:.{int(self.height_error < 0.01)}f} cm"
            cause = self.features.messages.early_release.format(height=height)
            review_reason = "" if is_certain else UNCERTAIN_LANDING
            return OutcomePrediction("early_release", cause, review_reason)
        return None

    def detect_misalignment(self) -> OutcomePrediction | None:
        """Return a failure if the object was released outside its goal, or pushed out of it."""
        if (goal := self.features.goal) is None:
            return None
        if (error := self._compute_horizontal_error(goal, self.state)) > goal.max_error:
            cause = f"the object was let go {format_millimetres(error)} from its goal"
        elif self.is_region and self.height_error:
            distance = format_millimetres(abs(self.height_error), 1)
            side = "above" if self.height_error > 0 else "below"
            cause = f"the object was let go {distance} {side} its goal"
        elif (error := self._compute_pushed_error(goal)) > goal.max_error:
            cause = f"the gripper pushed the object {format_millimetres(error)} from its goal"
        else:
            return None
        is_certain = error > goal.max_error + self._get_position_uncertainty(goal)
        return OutcomePrediction("misalignment", cause, "" if is_certain else UNCERTAIN_LANDING)

    def find_placement_uncertainty(self) -> str:
        """Return why the tool's position does not prove the object's, or ""."""
        goal = self.features.goal
        if goal is None:
            return "no goal is known, so only a person can tell where the object ended up"
        if goal.compute_horizontal_error(self.state) > goal.radius:
            return "the object was let go near the edge of its goal"
        nominal_speed = self.features.nominal_release.speed
        if self.state.speed > max(MAX_RELEASE_SPEED, nominal_speed) and not self._is_landing_inside(
            goal
        ):
            return "the object was let go on the move"
        if not (self.features.is_mass_detected(self.grasp) or self._matches_light_object):
            return "the object is too light for the wrench to vouch for"
        if self.grasp.min_load_margin < 1:
            return "the load passed what the grasp can hold, so the object may have moved in it"
        if self.grasp.min_load_margin < MIN_SECURE_LOAD_MARGIN:
            return "the load came close to what the grasp can hold, so the object may have moved"
        return ""

    def find_handling_anomaly(self) -> str:
        """Return what was irregular in the carry, the release or the retreat, or ""."""
        features, grasp, is_nominal = self.features, self.grasp, self.features.is_nominal_contact
        if any(self._is_obstacle_graze(c) for c in self.contacts if not is_nominal(c)):
            return "the object touched something on its way"
        if any(map(self._is_later_attempt, features.grasps)):
            return features.messages.regrasp
        if any(self._is_retreat_contact(c) for c in features.contacts if not is_nominal(c)):
            return "the hand still felt something after it had opened"
        if self._is_disturbed:
            return features.messages.disturbance.format(t=grasp.disturbance_time)
        tilt = self.state.compute_tilt(grasp.start_state)
        if abs(tilt - features.nominal_release.tilt) > MAX_TILT and not self.is_region:
            return f"the object was let go tilted by {math.degrees(tilt):.0f} degrees"
        return self._describe_mismatch()

    def _describe_mismatch(self) -> str:
        grasp, declared = self.grasp, self.features.declared_object
        resolution = grasp.min_detectable_mass if grasp.min_detectable_mass < math.inf else 0.0
        return declared.describe_mismatch(grasp.mass or 0.0, grasp.object_size, resolution)

    @property
    def _matches_light_object(self) -> bool:
        """Whether the fingers stopped at the declared size of an object too light to detect.

        Its estimated mass must also be nearer to the declared one than to none.
        """
        declared, grasp = self.features.declared_object, self.grasp
        if not (declared.size and declared.mass and math.isfinite(grasp.object_size)):
            return False
        return (grasp.mass or 0.0) > declared.mass / 2 and not self._describe_mismatch()

    @property
    def _is_disturbed(self) -> bool:
        """Whether the empty gripper passed through the object. One that fell is not there."""
        goal, t = self.features.goal, self.grasp.disturbance_time
        if t is None or t > self._retreat_end_time:
            return False
        if goal is None or not self.is_region or self.support:
            return True
        if self.state.z > max(goal.min_height, self.grasp.start_state.z) + self.size:
            return False
        is_push_measurable = MIN_SLIDING_FRICTION * self.weight > self._force_resolution
        push = self._estimate_push() if is_push_measurable else None
        return push is None or math.hypot(*push) > MAX_IDLE_DISTANCE

    @property
    def _force_resolution(self) -> float:
        return self.features.min_detectable_mass * GRAVITY

    def _is_later_attempt(self, grasp: Grasp) -> bool:
        """Whether `grasp` lifted nothing, but closed on the released object or where it lay."""
        state = grasp.start_state
        is_near = math.dist(state.position, self.state.position) < self.size
        return state.t > self.state.t and is_near and not grasp.lift_state

    def _is_obstacle_graze(self, contact: ContactEvent) -> bool:
        features, state = self.features, contact.first_state
        sites = self.grasp.start_state, self.state
        return contact.peak_force > GRAZE_THRESHOLDS * features.contact_threshold and (
            features.compute_height_error(state, self.grasp) > 2 * MAX_RELEASE_HEIGHT
            or all(math.dist(state.position, site.position) > SITE_RADIUS for site in sites)
        )

    def _is_retreat_contact(self, contact: ContactEvent) -> bool:
        """Whether `contact` follows this release, and is no part of the next grasp."""
        state, next_state = contact.first_state, self._next_grasp_state
        if not self.state.t + 0.1 < state.t < self._retreat_end_time or contact.step_count <= 2:
            return False
        distance = math.dist(state.position, self.state.position)
        end_distance = math.dist(contact.last_state.position, self.state.position)
        is_pressing = contact.peak_upward_force > 2 * contact.peak_horizontal_force
        if is_pressing and max(distance, end_distance) < MAX_IDLE_DISTANCE:
            return False  # A cup that rests on its object does not move it.
        return next_state is None or distance < math.dist(state.position, next_state.position)

    def _is_landing_inside(self, goal: Goal) -> bool:
        """Whether the object's ballistic path reaches the bottom of a goal region inside it."""
        if not self.is_region:
            return False
        state, height = self.state, max(0.0, self.state.z - goal.min_height)
        fall_time = (state.vz + math.sqrt(state.vz**2 + 2 * GRAVITY * height)) / GRAVITY
        x, y = state.x + state.vx * fall_time, state.y + state.vy * fall_time
        return not goal.compute_horizontal_error(state._replace(x=x, y=y))

    def _compute_pushed_error(self, goal: Goal) -> float:
        """Return the distance to `goal` after the gripper pushed the object, or 0 if it did not."""
        if not self._is_disturbed or (push := self._estimate_push()) is None:
            return 0.0
        x, y = self.state.x + push[0], self.state.y + push[1]
        return self._compute_horizontal_error(goal, self.state._replace(x=x, y=y))

    def _estimate_push(self) -> tuple[float, float] | None:
        """Return the object's displacement after the release, or None if those steps are gone."""
        if self.features.states[0].t > self.state.t:
            return None
        states = [s for s in self.features.states if self.state.t <= s.t < self._retreat_end_time]
        return estimate_push(states, self.size, self.grasp.mass or 0.0, self._force_resolution)

    def _get_position_uncertainty(self, goal: Goal) -> float:
        """Return how far beyond the goal's boundary a release may still succeed, m."""
        if self.is_region or not goal.is_declared:
            return goal.tolerance  # The boundary is not that of the object itself.
        uncertainty = goal.tolerance - goal.radius
        if not self.features.is_mass_detected(self.grasp):
            return max(uncertainty, self.size / 2)  # It may be held anywhere along its length.
        return uncertainty

    def _compute_horizontal_error(self, goal: Goal, state: ToolState) -> float:
        """Return the distance to `goal` of the tool point, or of the centre of mass if nearer."""
        tool_error, (tx, ty) = goal.compute_horizontal_error(state), self.grasp.carry_torque
        if self.is_region or not self.features.is_mass_detected(self.grasp):
            return tool_error
        centre = state._replace(x=state.x + ty / self.weight, y=state.y - tx / self.weight)
        return min(tool_error, goal.compute_horizontal_error(centre))
