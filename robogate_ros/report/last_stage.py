"""The stage in which a trial ended, for the report and the export."""

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.spec import Spec


def get_initial_stage(spec: Spec) -> str:
    """Return the name for the time before any stage of the task of `spec`."""
    return "approach" if spec.task_section.is_builtin else "no stage"


def find_last_stage(spec: Spec, assessment: Assessment) -> str:
    """Return the stage of the task of `spec` that began last in `assessment`.

    That need not be the furthest one, since a policy may retry or move several items.
    """
    stages = spec.task_definition.stages
    starts = [(i.start, stages.index(i.kind)) for i in assessment.intervals if i.kind in stages]
    return stages[max(starts)[1]] if starts else get_initial_stage(spec)
