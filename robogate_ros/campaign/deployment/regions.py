"""Monitors a named region of the operating range in production, where conditions are undeclared."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.campaign.deployment.envelope import CertifiedBound, get_mass_scale
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.condition_spec import RangeCondition
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.confidence_sequence import LowerConfidenceSequence
from robogate_ros.gate.criteria import Criterion

_PROBABILITY_SAMPLE_COUNT = 20_000
_MISSING_MARK_ALPHA = 1e-6  # the chance that a cell which marks a region is taken not to
_COMPLEMENT_ALPHA = 0.05  # of the lower bound on the success rate outside the region


@dataclass(frozen=True)
class WatchedRegion:
    """A named region with its own success criterion.

    Attributes:
        criterion: The region's criterion.
        min_mass_kg: The measured mass from which a cycle is in the region. Infinite if the mass
            does not determine that.
        overall_success_rate: The rate over all cycles if the region is exactly at its required
            rate, and the rest of the range is at its certified lower bound.
        probability: The fraction of the operating range that the region covers.
    """

    criterion: Criterion
    min_mass_kg: float
    overall_success_rate: float
    probability: float

    @property
    def marked_key(self) -> str:
        """The name of a cycle's condition that says whether the cell has ever marked the region."""
        return f"{self.criterion.part}\0marked"

    @property
    def max_unmarked_cycle_count(self) -> float:
        """The number of cycles within which a cell that marks the region would have done so."""
        return -math.log(_MISSING_MARK_ALPHA) / self.probability

    def is_marked_in(self, cycle: Assessment) -> bool:
        """Return whether the cell published the region's name during `cycle`."""
        return any(interval.kind == self.criterion.part for interval in cycle.intervals)

    def contains_cycle(self, cycle: Assessment) -> bool:
        """Return whether a mark or the measured mass shows that `cycle` is in the region."""
        return self.is_marked_in(cycle) or cycle.measures.get("mass", -np.inf) >= self.min_mass_kg


def build_watched_region(
    spec: Spec, criterion: Criterion, trials: Sequence[Trial], bounds: Sequence[CertifiedBound]
) -> WatchedRegion:
    """Compute how the region of `criterion` is monitored.

    Args:
        spec: The campaign's spec.
        criterion: The criterion of a named region.
        trials: The certify trials that were drawn from the whole operating range.
        bounds: The certified bounds, which include the bias of the measured mass.
    """
    space, region = spec.space, criterion.region
    points = space.sample_operating(np.random.default_rng(0), _PROBABILITY_SAMPLE_COUNT)
    probability = float(space.is_in_region(points, region).mean())
    complement = LowerConfidenceSequence(_COMPLEMENT_ALPHA)
    mask = space.is_in_region(space.to_matrix([trial.conditions for trial in trials]), region)
    for trial, is_inside in zip(trials, mask, strict=True):
        if not is_inside:
            complement.add_score(bool(trial.success) and trial.monitor_outcome != "failure")
    rate = probability * criterion.required_rate + (1 - probability) * complement.lower_bound
    min_mass_kg = _compute_min_mass(spec, criterion, bounds)
    probability = max(probability, 1 / _PROBABILITY_SAMPLE_COUNT)
    return WatchedRegion(criterion, min_mass_kg, rate, probability)


def _compute_min_mass(spec: Spec, criterion: Criterion, bounds: Sequence[CertifiedBound]) -> float:
    """The mass of a slipping object is underestimated, so only the top range is identifiable."""
    name = str(spec.object.mass)
    if criterion.region.keys() == {name} and isinstance(spec.conditions[name], RangeCondition):
        low_kg, high_kg = (get_mass_scale(spec) * value for value in criterion.region[name])
        for bound in bounds:
            if bound.name == "payload" and low_kg < bound.certified_value <= high_kg:
                return low_kg + bound.bias
    return np.inf
