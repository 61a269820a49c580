"""A `TrialMonitor` whose events and assessment the test sets, and a spec to use with it."""

from dataclasses import replace

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.monitoring.config import CellState
from robogate_ros.monitoring.events import TrialEnded

SPEC = Spec.from_dict(
    {
        "conditions": {
            "mass": {"range": [0.1, 1.0]},
            "obstacles": {"range": [0, 3], "integer": True},
            "shape": {"choices": ["box", "Box", 2, False]},
            "grip_force": 20,
        },
        "explore": {"trials": 0},
        "gate": {"success_rate": 0.5, "confidence": 0.8, "max_trials": 20},
        "evidence": "hardware",
    }
)
VIOLATION = SafetyViolation("limit", "force 90 N over the limit of 60 N", 1.0)
COLLISION = SafetyViolation("collision", "contact of 30 N while travelling", 1.0, is_inferred=True)


class ScriptedMonitor:
    def __init__(self):
        self.cell_state, self.events = CellState(input_fault=""), []
        self.assessment, self.recording = Assessment("success"), ()
        self.is_moving = False
        self.context = self.next_trial_id = None
        self.latch_reason, self.verdicts, self.lease_count = "", [], 0

    @property
    def running_trial_id(self):
        return self.context and self.context.trial_id

    def start_trial(self, context):
        self.context = context

    def wait_for_rest(self, timeout_s):
        return not self.is_moving

    def finish_trial(self, use_detector=True):
        context, self.context = self.context, None
        return context and TrialEnded(context.trial_id, self.assessment, self.recording)

    def set_next_trial(self, context):
        self.next_trial_id = context and context.trial_id

    def poll_events(self):
        events, self.events = self.events, []
        return events

    def latch_stop(self, reason):
        self.latch_reason = reason

    def clear_latch(self):
        self.cell_state = replace(self.cell_state, latch_reason="")
        self.latch_reason = ""

    def set_verdict(self, verdict, is_final):
        self.verdicts.append((verdict.decision, is_final))

    def renew_lease(self):
        self.lease_count += 1
