"""The forces from which a contact needs a label, or is inferred to be a collision."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from robogate_ros.domain.scoring_sections import MonitorSection
from robogate_ros.scoring.grippers.model import MAX_LOAD_MARGIN, GripperModel
from robogate_ros.scoring.tracking.contact_classifier import ClassifiedContact

SUSPECTED_FORCE_FRACTION = 1 / 3  # of the force that raises a hard alarm
# Multiples of the force of good trials, below which a contact is nominal, and raises no hard alarm.
NOMINAL_HEADROOM, ALARM_HEADROOM = 1.25, 2.0
SLIDING_FRACTION = 0.9  # the mean over one step is below the peak
PROBE_FORCE = 100.0  # N
NOMINAL_QUANTILE = 0.9  # so that one mislabelled trial in ten sets no threshold


@dataclass(frozen=True)
class ContactThresholds:
    """All forces are in N. Good trials raise a threshold, but never past the spec's force."""

    collision_force: float  # the spec's, for a contact in transit
    strike_force: float  # the spec's, for any other contact of an empty gripper
    sliding_force: float | None = None  # with which a push slides the object in its grasp
    nominal_forces: Mapping[str, float] = field(default_factory=dict)  # by kind of contact

    def get_alarm_force(self, is_transit: bool) -> float:
        """Return the force that raises a hard alarm, by whether the contact `is_transit`."""
        kinds = ("transit",) if is_transit else ("strike", "touch")
        nominal_force = max(self.nominal_forces.get(kind, 0.0) for kind in kinds)
        force = self.collision_force if is_transit else self.strike_force
        return max(force, ALARM_HEADROOM * nominal_force)

    def get_suspicion_force(self, kind: str) -> float:
        """Return the force over which a contact of `kind` is predicted to be a collision."""
        if kind in ("transit", "strike"):
            force = SUSPECTED_FORCE_FRACTION * self._get_spec_force(kind)
            return max(force, self.get_nominal_bound(kind))
        return self.strike_force if kind == "touch" else math.inf

    def get_review_force(self, kind: str) -> float:
        """Return the force over which a success with a contact of `kind` needs a label."""
        if kind == "expected":
            return math.inf
        force = SUSPECTED_FORCE_FRACTION * self.collision_force
        if kind == "support" and self.sliding_force is None:
            force = ALARM_HEADROOM * self.strike_force
        elif kind == "support":  # Fingers that slide down their object may reach its support.
            force = max(self.collision_force, SLIDING_FRACTION * (self.sliding_force or 0.0))
        return max(force, self.get_nominal_bound(kind))

    def get_nominal_bound(self, kind: str) -> float:
        """Return the force up to which the cell's good trials have contacts of `kind`."""
        nominal_force = NOMINAL_HEADROOM * self.nominal_forces.get(kind, 0.0)
        return min(nominal_force, self._get_spec_force(kind))

    def _get_spec_force(self, kind: str) -> float:
        if kind == "support":
            return math.inf
        return self.collision_force if kind == "transit" else self.strike_force


def build_contact_thresholds(
    monitor: MonitorSection, gripper: GripperModel, nominal_forces: Mapping[str, float]
) -> ContactThresholds:
    """Return the thresholds of one trial.

    Args:
        monitor: Its `collision_force` and `strike_force` apply.
        gripper: Its load margin under a push along the tool gives the sliding force.
        nominal_forces: The result of `fit_nominal_forces`, or an empty mapping.
    """
    margins = gripper.compute_load_margin(np.array([[0.0, 0.0, -PROBE_FORCE, 0.0, 0.0, 0.0]]))
    sliding_force = None
    if margins is not None and margins[0] < MAX_LOAD_MARGIN:
        sliding_force = PROBE_FORCE * float(margins[0])
    return ContactThresholds(
        monitor.collision_force, monitor.strike_force, sliding_force, nominal_forces
    )


def measure_peak_forces(contacts: Iterable[ClassifiedContact]) -> dict[str, float]:
    """Return the largest force in N of each kind among `contacts`, except the expected ones."""
    peaks: dict[str, float] = {}
    for contact in contacts:
        if contact.kind != "expected":
            peaks[contact.kind] = max(peaks.get(contact.kind, 0.0), round(contact.force, 2))
    return peaks


def fit_nominal_forces(episode_peaks: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the force in N of each kind of contact that good episodes have.

    Args:
        episode_peaks: The result of `measure_peak_forces` for each good episode.
    """
    kinds = sorted({kind for peaks in episode_peaks for kind in peaks})
    forces = [[peaks.get(kind, 0.0) for peaks in episode_peaks] for kind in kinds]
    return {
        kind: float(np.quantile(values, NOMINAL_QUANTILE, method="lower"))
        for kind, values in zip(kinds, forces, strict=True)
    }
