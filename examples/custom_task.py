"""Score trials of a `Task` of your own: serve an open cup without spilling it.

A spec can name it too, as `task: {object: custom_task.py:ServeCupTask}`.
"""

import math

from robogate_ros import Spec
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.scoring.scorer import Scorer
from robogate_ros.scoring.tasks.task import OutcomePrediction, Task
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert


class ServeCupTask(Task):
    """The liquid spills if its surface, which is normal to the specific force, tilts too far."""

    definition = TaskDefinition("serve_cup", stages=("pick_up", "serve"), failure_modes=("spill",))

    def __init__(self, max_slosh_degrees=15.0):
        self.max_slosh_degrees = max_slosh_degrees
        self.peak_slosh_degrees = 0.0

    def update_stages(self, state, tracker):
        grasp, timeline = tracker.grasps.held, tracker.timeline
        if grasp:
            timeline.enter_stage("serve" if grasp.carry_state else "pick_up", state.t)
            slosh = math.degrees(math.atan2(math.hypot(state.gx, state.gy), -state.gz))
            self.peak_slosh_degrees = max(self.peak_slosh_degrees, slosh)
        else:
            if timeline.stage == "serve":
                timeline.completion_time = state.t
            timeline.enter_stage("free", state.t)

    def classify_outcome(self, features):
        grasp, goal = features.last_lifted_grasp, features.goal
        if self.peak_slosh_degrees > self.max_slosh_degrees:
            cause = f"the liquid tilted by {self.peak_slosh_degrees:.0f} degrees"
            return OutcomePrediction("spill", cause)
        if grasp is None or grasp.end_state is None:
            return OutcomePrediction("timeout", "the cup was not served")
        if grasp.ending == "lost":
            return OutcomePrediction("drop", "the cup left the gripper")
        if goal is None or math.dist(grasp.end_state.position, goal.position) > goal.radius:
            return OutcomePrediction(None, "the cup was released", "it may not be at its goal")
        return OutcomePrediction(None, "the cup was served")

    def compute_margins(self, features):
        return {"slosh_margin": self.max_slosh_degrees - self.peak_slosh_degrees}


def print_assessments():
    spec = Spec.from_dict(
        {"conditions": {"speed": {"range": [1, 3]}}, "monitor": {"goal": [0.467, 0.18, 0.02]}}
    )
    profile = load_profile("ur5e")
    with Cell(profile, "pick_place") as cell:
        for conditions in ({"speed": 1.0}, {"speed": 2.0}):
            signals = cell.run(conditions, 0, ScriptedExpert()).signals
            assessment = Scorer(spec, profile, conditions, task=ServeCupTask()).finish(signals)
            print(
                f"{assessment.failure_mode or assessment.outcome}: {assessment.cause}; "
                f"slosh margin {assessment.measures['slosh_margin']:.1f} degrees; "
                f"intervals {', '.join(interval.kind for interval in assessment.intervals)}"
            )


if __name__ == "__main__":
    print_assessments()
