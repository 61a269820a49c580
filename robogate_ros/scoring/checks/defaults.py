"""The checks that a scorer applies unless it is given others."""

from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.checks.collision import CollisionCheck
from robogate_ros.scoring.checks.grasp import GraspCheck
from robogate_ros.scoring.checks.observability import ObservabilityCheck
from robogate_ros.scoring.checks.timeout import TimeoutCheck


def build_default_checks(spec: Spec) -> list[TrialCheck]:
    """Return new checks for one trial of `spec`. A later one overrides the earlier ones."""
    task = spec.task_section
    return [
        GraspCheck(reports_failures=task.is_builtin or task.object is not None),
        TimeoutCheck(has_detector=spec.success_detector is not None),
        ObservabilityCheck(),
        CollisionCheck(),
    ]
