"""Refuses to watch a requirement that a cell's signals cannot show."""

from robogate_ros.domain.cell_sections import ObjectDetectorSection
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.goal_section import iter_goal_condition_names
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES
from robogate_ros.scoring.detectors.decision import get_default_failure_mode

_LABEL_ONLY_MODES = ("policy_error", "other")  # The scorer never predicts these.
_TASKLESS_MODES = (*SAFETY_FAILURE_MODES, "timeout")  # It predicts these for any task.
_GRASP_MODES = ("miss", "slip", "drop", "early_release")


def check_observable(spec: Spec, profile: Profile) -> None:
    """Raise `Refused` unless the topics of `profile` show each limit and criterion of `spec`."""
    topics, task = profile.topics, spec.task_section
    rates = [mode for mode in spec.gate.failure_rates if mode != get_default_failure_mode(spec)]
    if isinstance(spec.success_detector, ObjectDetectorSection):
        rates = []  # It can report any mode, and a failure without one counts against every rate.
    is_only_declared = not task.is_builtin and not task.object
    for mode in rates:
        if mode in _LABEL_ONLY_MODES or (is_only_declared and mode not in _TASKLESS_MODES):
            raise Refused(
                f"watch cannot enforce gate.failure_rates.{mode}: only a label gives that failure "
                "mode, and production cycles have none. Certify a spec without it, or with a "
                "`success_detector` that reports it"
            )
    if spec.success_detector is None:
        _check_scorer_decides(spec, is_only_declared)
    required_topics = {
        "limits": spec.limits.is_declared and "wrench",
        "gate.termination_rate": spec.gate.termination_rate and "done",
        "gate.failure_rates.false_done": "false_done" in rates and "done",
        **{f"gate.failure_rates.{mode}": mode in rates and "gripper" for mode in _GRASP_MODES},
    }
    for requirement, role in required_topics.items():
        if role and not getattr(topics, role):
            raise Refused(
                f"watch cannot enforce {requirement} without the {role} topic, and this cell has "
                f"none. Name it under `topics.{role}`, in a spec that you give with --spec"
            )


def _check_scorer_decides(spec: Spec, is_only_declared: bool) -> None:
    if is_only_declared:
        raise Refused(
            f"watch cannot enforce gate.success_rate: the scorer has no rule for the success of "
            f"the task {spec.task!r}, and production cycles have no labels. Certify a spec with a "
            "`success_detector`"
        )
    for name in iter_goal_condition_names(spec.monitor.goal):
        if name not in spec.space.fixed:
            raise Refused(
                f"watch cannot know the goal, which follows the condition {name!r}. Certify a spec "
                "with a `success_detector`, or with a goal region"
            )
