"""Add a `TrialCheck` of your own to the scorer: a limit on the tool's speed with a held object."""

from robogate_ros import Spec
from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.robot import load_profile
from robogate_ros.scoring.checks.check import TrialCheck
from robogate_ros.scoring.checks.defaults import build_default_checks
from robogate_ros.scoring.scorer import Scorer
from sim_bridge.cell import Cell
from sim_bridge.expert import ScriptedExpert

MAX_CARRY_SPEED = 0.7  # m/s


class CarrySpeedCheck(TrialCheck):
    def detect_alarms(self, state, tracker):
        if tracker.grasps.held and state.speed > MAX_CARRY_SPEED:
            return [Alarm(state.t, "carry_speed", f"over {MAX_CARRY_SPEED} m/s with the object")]
        return []


def print_alarms():
    spec = Spec.from_dict({"conditions": {"speed": {"range": [1, 3]}}})
    profile = load_profile("ur5e")
    with Cell(profile, "pick_place") as cell:
        for conditions in ({"speed": 1.0}, {"speed": 2.0}):
            signals = cell.run(conditions, 0, ScriptedExpert()).signals
            checks = [*build_default_checks(spec), CarrySpeedCheck()]
            assessment = Scorer(spec, profile, conditions, checks=checks).finish(signals)
            print(conditions, [alarm.text for alarm in assessment.alarms])


if __name__ == "__main__":
    print_alarms()
