"""The built-in gripper models, by kind."""

from collections.abc import Callable

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.grippers.model import GripperModel
from robogate_ros.scoring.grippers.no_gripper import NoGripper
from robogate_ros.scoring.grippers.parallel import ParallelGripper
from robogate_ros.scoring.grippers.vacuum import VacuumGripper
from robogate_ros.scoring.object_properties import ObjectProperties

GRIPPER_MODELS: dict[str, Callable[[Spec, Profile, ObjectProperties], GripperModel]] = {
    "parallel": ParallelGripper,
    "vacuum": VacuumGripper,
}


def build_gripper_model(
    spec: Spec, profile: Profile, declared_object: ObjectProperties
) -> GripperModel:
    """Return a new gripper model for `profile`, for one trial of `spec` on `declared_object`."""
    if profile.gripper.kind == "none":
        return NoGripper(profile)
    model = GRIPPER_MODELS[profile.gripper.kind](spec, profile, declared_object)
    return model if profile.topics.gripper else NoGripper(profile, model)
