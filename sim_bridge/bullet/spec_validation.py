"""Checks that the PyBullet simulator can run a spec, before its first trial."""

from difflib import get_close_matches

from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.goal_section import iter_goal_condition_names
from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import NON_SIMULATOR_UNITS
from sim_bridge.bullet.goal_validation import validate_goal
from sim_bridge.bullet.parameters import (
    TASKS,
    SceneParameters,
    compute_cup_defaults,
    get_supported_conditions,
)
from sim_bridge.bullet.stages import TENDING_STAGES
from sim_bridge.simulator import require_simulated_evidence

_MIN_TYPO_SIMILARITY = 0.85
MAX_CUP_COUNT = 16


def validate_bullet_spec(spec: Spec) -> list[str]:
    """Check that the PyBullet simulator can run `spec`.

    Returns:
        The names of the spec's conditions that have no effect in the simulator.

    Raises:
        BadInput: The spec asks for hardware evidence, or for a task, goal or robot that is not
            simulated; a condition has an unsupported unit or value; or a condition's name looks
            like a misspelling of a supported one.
    """
    require_simulated_evidence(spec)
    profile = load_profile(spec.robot)
    validate_scene(profile, spec)
    _validate_policy(spec, profile)
    supported_names = get_supported_conditions(spec.task)
    for name, condition in spec.conditions.items():
        if name not in supported_names:
            continue
        # No unit is converted: a tilt of 0.1 rad would run as 0.1 degrees, and give a false GO.
        if (unit := getattr(condition, "unit", "")) in NON_SIMULATOR_UNITS:
            raise BadInput(
                f"conditions.{name} is in {unit}, but the simulator expects kg, m, N, degrees "
                "and plain ratios: convert its values, and change `unit`"
            )
        values = _get_probe_values(condition)
        if any(isinstance(value, bool) for value in values):
            raise BadInput(f"conditions.{name} cannot be true or false; give its value")
        try:
            for value in values:
                SceneParameters.from_conditions(spec.task, {name: value}, profile)
        except BadInput as error:
            raise BadInput(f"conditions.{name}: {error}") from None
    for row in (*spec.catalogue, *spec.jobs):
        SceneParameters.from_conditions(spec.task, row, profile)

    applied_names = {*supported_names, *iter_goal_condition_names(spec.monitor.goal)}
    ignored_names = [name for name in spec.conditions if name not in applied_names]
    unused_names = [name for name in supported_names if name not in spec.conditions]
    for name in ignored_names:
        # A misspelt condition would stay at its easy default value, and give a false GO.
        for similar_name in get_close_matches(name.lower(), unused_names, 1, _MIN_TYPO_SIMILARITY):
            raise BadInput(
                f"conditions.{name} would have no effect (did you mean {similar_name!r}?); "
                f"the simulator supports: {', '.join(supported_names)}"
            )
    return ignored_names


def validate_scene(profile: Profile, spec: Spec | None) -> None:
    """Raise `BadInput` if no scene has the robot of `profile`, or the task and goal of `spec`."""
    if not profile.is_fixed_upright:
        raise BadInput(
            f"the profile {profile.name} has a rail or a tilted mounting, but the simulator's arm "
            "stands upright on its table; simulate a profile without them"
        )
    if (cup_count := len(profile.gripper.cup_positions)) > MAX_CUP_COUNT:
        raise BadInput(
            f"gripper.cup_positions has {cup_count} cups, but the simulator takes at most "
            f"{MAX_CUP_COUNT}; simulate fewer and larger cups"
        )
    if profile.gripper.kind == "vacuum":
        compute_cup_defaults(profile.gripper)
    if spec is not None:
        _validate_task(spec)
        validate_goal(spec, profile)


def require_fingers(profile: Profile) -> None:
    """Raise `BadInput` unless `profile` has the parallel gripper that a clone's features assume."""
    if profile.gripper.kind != "parallel":
        raise BadInput(
            f"a clone needs a parallel gripper, but that of {profile.name} has "
            f"`kind: {profile.gripper.kind}`; change the policy or the gripper"
        )


def _validate_task(spec: Spec) -> None:
    section, alternative = spec.task_section, "or run it in a `Simulator` of your own"
    if spec.task not in TASKS:
        raise BadInput(
            f"task: the simulator has no scene for {spec.task!r}; choose from: "
            f"{', '.join(TASKS)}, {alternative}"
        )
    if section.items > 1:
        raise BadInput(
            f"task.items is {section.items}, but the simulator's scene has 1 object; "
            f"delete the key, {alternative}"
        )
    # A Python task finds its own stages. A declared stage that is never marked goes unmonitored.
    unmarked_stages = [stage for stage in section.stages if stage not in TENDING_STAGES]
    if unmarked_stages and section.object is None:
        raise BadInput(
            f"task.stages: the simulator never marks {', '.join(unmarked_stages)}; "
            f"choose from: {', '.join(TENDING_STAGES)}, {alternative}"
        )


def _validate_policy(spec: Spec, profile: Profile) -> None:
    if spec.policy.kind == "clone":
        require_fingers(profile)
    if spec.policy.kind in ("scripted", "flawed") and profile.gripper.kind == "none":
        raise BadInput(
            f"a policy of kind {spec.policy.kind} needs a parallel or vacuum gripper, but "
            f"{profile.name} has `gripper: none`; change the policy or the gripper"
        )


def _get_probe_values(condition: object) -> list[object]:
    """Return the values that must be valid for every value of `condition` to be valid."""
    if isinstance(condition, RangeCondition):
        # The interior value exposes a continuous range on a parameter that must be an integer.
        return [*condition.range, condition.range[0] + (condition.grid_step or 1e-6)]
    return list(condition.choices) if isinstance(condition, ChoiceCondition) else [condition]
