"""Hard limits by phase and tool axis, checked on the largest samples of each time step."""

import math
from typing import get_args

import numpy as np

from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.scoring_sections import LimitsSection, WrenchAxis
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.scoring.signals.estimator import ToolStateBlock
from robogate_ros.scoring.signals.limits import format_violation
from robogate_ros.scoring.tracking.timeline import CONTACT_INTERVAL, FREE_STAGE
from robogate_ros.scoring.tracking.timer import MIN_MOVING_SPEED
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

_AXES: tuple[WrenchAxis, ...] = get_args(WrenchAxis)


class PhaseLimitChecker:
    """The phase is the task's stage. During a contact, the `contact` limits replace the stage's.

    On an axis with no `contact` limit, that of the stage remains. So does every limit of a stage in
    which the contact is expected. Only a transfer's set-down is under the `contact` limits alone.

    Args:
        limits: The spec's limits.
        definition: The task's stages.
        is_transfer: Whether the task sets down what it has lifted.

    Attributes:
        max_violation: The largest |w| / limit - 1 so far.

    Raises:
        BadInput: A limit is for a phase that the task does not have, so it would never apply.
    """

    def __init__(
        self, limits: LimitsSection, definition: TaskDefinition, is_transfer: bool
    ) -> None:
        limits.validate_phase_names(definition)
        self._declared, self._is_transfer = limits.phases, is_transfer
        # By the phases that apply, in order of precedence.
        self._limits: dict[tuple[str, ...], list[float]] = {}
        for phase in definition.phases:
            for phases in ((phase,), (phase, CONTACT_INTERVAL), (CONTACT_INTERVAL, phase)):
                self._limits[phases] = [self._find_limit(phases, axis)[1] for axis in _AXES]
        self.max_violation = -1.0
        self._pending_phases: list[tuple[str, ...]] = []
        self._violated_names: set[str] = set()
        self._entered_phases = {FREE_STAGE, CONTACT_INTERVAL}  # These need no grasp to be detected.
        self._peaks = np.zeros(len(_AXES))  # over all phases

    def record_step(self, tracker: ManipulationTracker) -> None:
        """Record the phase of the step that `tracker` has just reached."""
        grasp, contact, stage = tracker.grasps.held, tracker.contacts.active, tracker.timeline.stage
        phases: tuple[str, ...] = (CONTACT_INTERVAL, stage)
        if contact is None:
            phases = (stage,)
        elif tracker.timeline.is_contact_expected or (
            self._is_transfer and stage == "grasp"  # The fingers push on a supported object.
        ):
            phases = (stage, CONTACT_INTERVAL)
        elif (
            self._is_transfer
            and grasp
            and grasp.lift_state
            and contact.approach_state.vz < MIN_MOVING_SPEED
            and not tracker.is_obstacle_contact(contact)
        ):
            phases = (CONTACT_INTERVAL,)
        self._pending_phases.append(phases)

    def check_block(self, block: ToolStateBlock) -> list[Alarm]:
        """Return the hard alarms of `block`, each of whose steps has been recorded."""
        phases, self._pending_phases, peaks = self._pending_phases, [], block.wrench_peaks
        assert peaks is not None, "the resampler computes peaks whenever phases are declared"
        limits = np.array([self._limits[phase] for phase in phases])
        peaks = np.nan_to_num(peaks)
        violations = peaks / limits - 1
        self._peaks = np.maximum(self._peaks, peaks.max(axis=0))
        self._entered_phases.update(*set(phases))
        self.max_violation = max(self.max_violation, float(violations.max()))
        alarms = []
        for step, column in np.argwhere(violations > 0).tolist():
            axis = _AXES[column]
            phase, _ = self._find_limit(phases[step], axis)
            quantity = "force" if column < 3 else "torque"
            if (name := f"{phase} {axis} {quantity}") not in self._violated_names:
                self._violated_names.add(name)
                text = format_violation(quantity, peaks[step, column], limits[step, column])
                alarms.append(Alarm(block.states[step].t, name, f"{phase} {axis} {text}", True))
        return alarms

    def describe_unchecked_limit(self, has_gripper_dropout: bool, has_missed_stages: bool) -> str:
        """Return why a limit may have been exceeded undetected in its phase, or "".

        A limit that the whole trial stayed within holds wherever its phase was.

        Args:
            has_gripper_dropout: Whether the signal that delimits the phases was interrupted.
            has_missed_stages: Whether a phase that was not detected may have taken place.
        """
        for phase, by_axis in self._declared.items():
            if all(self._peaks[_AXES.index(axis)] <= limit for axis, limit in by_axis.items()):
                continue
            if has_gripper_dropout:
                return f"the gripper's signal was interrupted, so the phase {phase!r} is unknown"
            if has_missed_stages and phase not in self._entered_phases:
                return f"the phase {phase!r} was not detected, so its limits were never applied"
        return ""

    def _find_limit(self, phases: tuple[str, ...], axis: WrenchAxis) -> tuple[str, float]:
        """Return the first of `phases` that limits `axis`, and its limit."""
        for phase in phases:
            if limit := self._declared.get(phase, {}).get(axis):
                return phase, limit
        return "", math.inf
