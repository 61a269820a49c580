"""Excludes the region where simulation predicts failure, and certifies the rest more strictly.

If the region has probability at most w under the operating distribution, and the rest succeeds at a
rate of at least p0 / (1 - w), then the whole succeeds at p0 or more, whatever happens inside the
region. The simulator only chooses the region, so a sim-to-real gap costs trials, never validity.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robogate_ros.campaign.manifest import compute_spec_hash
from robogate_ros.campaign.partition import partition_space
from robogate_ros.campaign.sampling import create_generator
from robogate_ros.domain.axis import FloatArray
from robogate_ros.domain.conditions import Conditions, Region
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.confidence_sequence import build_guided_mixture
from robogate_ros.gate.criteria import Criterion, build_criteria

MAX_PROBE_COUNT = 3  # The majority decides, so two equal outcomes suffice.
_PREDICTION_POINT_COUNT = 20_000
_PARTITION_BOX_COUNTS = (4, 8, 16, 32)
_MIN_POINTS_PER_BOX = 10
_MAX_BOX_SUCCESS_RATE = 0.7  # predicted, for a box to be excluded
_MAX_TRIAL_RATIO = 0.9  # of the predicted trial counts with and without an exclusion
_MIN_IMPROVEMENT_RATIO = 0.98  # A later, more complex candidate must save at least 2% more.
_MONTE_CARLO_BLOCK_COUNT, _MONTE_CARLO_BLOCK_SIZE = 20, 100_000
_PROBABILITY_BOUND_ALPHA_FRACTION = 1e-3  # of the error rate, spent on the bound on w


@dataclass(frozen=True)
class ExcludedRegion:
    """A region that is never sampled, and counts as failing. The field names are stored keys.

    Attributes:
        regions: The boxes whose union it is.
        share: An upper confidence bound on its probability w.
        expected_rate: The success rate that the simulator predicts outside it.
        probes: Conditions inside it, at which real trials check the prediction.
    """

    regions: tuple[Region, ...]
    share: float
    expected_rate: float
    probes: tuple[Conditions, ...]

    def adjust_criterion(self, criterion: Criterion) -> Criterion:
        """Return the success rate's `criterion` for draws from outside this region."""
        required_rate_outside = criterion.required_rate / (1 - self.share)
        return replace(
            criterion,
            excluded_probability=self.share,
            alpha_fraction=1 - _PROBABILITY_BOUND_ALPHA_FRACTION,
            mixture=build_guided_mixture(self.expected_rate, required_rate_outside),
        )


def evaluate_probes(probes: Sequence[Trial]) -> bool | None:
    """Return whether most `probes` failed with no safety violation, or None if more are needed."""
    if any(probe.has_safety_violation or probe.has_suspected_violation for probe in probes):
        return False
    failure_count = sum(probe.success is False for probe in probes)
    if 2 * failure_count > MAX_PROBE_COUNT:
        return True
    max_failure_count = failure_count + MAX_PROBE_COUNT - len(probes)
    return None if 2 * max_failure_count > MAX_PROBE_COUNT else False


_last_selection: dict[str, ExcludedRegion | None] = {}


def select_exclusion(
    spec: Spec, guide_trials: Sequence[Trial], guide_hash: str
) -> ExcludedRegion | None:
    """Return the region whose exclusion is predicted to save the most trials, if any saves enough.

    Args:
        spec: The spec of the guided campaign.
        guide_trials: The simulated trials.
        guide_hash: A hash of `guide_trials`. It seeds the selection, and is the key under which
            the last result is cached, since a selection takes seconds.
    """
    key = compute_spec_hash(spec) + guide_hash
    if key not in _last_selection:
        _last_selection.clear()
        _last_selection[key] = _compute_exclusion(spec, guide_trials, create_generator(0, key))
    return _last_selection[key]


def _compute_exclusion(
    spec: Spec, guide_trials: Sequence[Trial], rng: np.random.Generator
) -> ExcludedRegion | None:
    from robogate_ros.risk.model import RiskModel  # slow to import

    # Other criteria cannot be bounded in a region that is never sampled.
    if len(build_criteria(spec)) > 1 or spec.gate.baseline or not spec.space.axes:
        return None
    space = spec.space
    points = space.sample_operating(rng, _PREDICTION_POINT_COUNT)
    predicted_rates = RiskModel.from_trials(spec, guide_trials).p_success(points)
    regions = _select_best_boxes(spec, guide_trials, points, predicted_rates)
    if not regions:
        return None
    probability = _bound_region_probability(spec, regions, rng)
    is_inside = space.is_in_any_region(points, regions)
    if probability >= 1 - spec.gate.success_rate or is_inside.sum() < 2 * MAX_PROBE_COUNT:
        return None
    # Near the region's boundary, a probe could contradict a correct simulator by chance.
    is_in_core = is_inside & (predicted_rates <= np.median(predicted_rates[is_inside]))
    probes = space.to_rows(points[is_in_core][:MAX_PROBE_COUNT])
    rate_outside = float(predicted_rates[~is_inside].mean())
    return ExcludedRegion(tuple(regions), probability, rate_outside, tuple(probes))


def _select_best_boxes(
    spec: Spec, guide_trials: Sequence[Trial], points: FloatArray, predicted_rates: FloatArray
) -> list[Region]:
    """Return the candidate with the fewest predicted trials that hides no simulated violation."""
    space = spec.space
    violations = space.to_matrix(
        [trial.actual_conditions for trial in guide_trials if trial.has_safety_violation]
    )
    violations = violations[space.is_in_operating_range(violations)]
    unguided_trial_count = _estimate_trial_count(spec, float(predicted_rates.mean()), 0)
    best_boxes, best_trial_count = [], _MAX_TRIAL_RATIO * unguided_trial_count - MAX_PROBE_COUNT
    for boxes in _list_candidates(spec, points, predicted_rates):
        is_inside = space.is_in_any_region(points, boxes)
        if is_inside.all() or space.is_in_any_region(violations, boxes).any():
            continue
        rate_outside = float(predicted_rates[~is_inside].mean())
        trial_count = _estimate_trial_count(spec, rate_outside, float(is_inside.mean()))
        if trial_count < _MIN_IMPROVEMENT_RATIO * best_trial_count:
            best_boxes, best_trial_count = boxes, trial_count
    return best_boxes


def _list_candidates(
    spec: Spec, points: FloatArray, predicted_rates: FloatArray
) -> list[list[Region]]:
    """Return, for each partition from coarse to fine, its worst box, its worst two, and so on."""
    space, candidates = spec.space, []
    for box_count in _PARTITION_BOX_COUNTS:
        boxes = partition_space(space, points, predicted_rates, box_count, _MIN_POINTS_PER_BOX)
        rates = [predicted_rates[space.is_in_region(points, box)].mean() for box in boxes]
        worst_boxes = [boxes[i] for i in np.argsort(rates) if rates[i] < _MAX_BOX_SUCCESS_RATE]
        candidates += [worst_boxes[:count] for count in range(1, len(worst_boxes) + 1)]
    return candidates


def _estimate_trial_count(spec: Spec, rate: float, excluded_probability: float) -> float:
    """Wald's approximation: ln(1 / alpha) / KL(`rate` || the rate required outside the region)."""
    required = spec.gate.success_rate / (1 - excluded_probability)
    rate = min(rate, 0.9999)
    if rate <= required:
        return math.inf
    success_term = rate * math.log(rate / required)
    failure_term = (1 - rate) * math.log((1 - rate) / (1 - required))
    return -math.log(1 - spec.gate.confidence) / (success_term + failure_term)


def _bound_region_probability(
    spec: Spec, regions: Sequence[Region], rng: np.random.Generator
) -> float:
    """Return a Clopper-Pearson upper bound on w, from draws that did not select `regions`."""
    from scipy.special import betainccinv  # slow to import

    space, inside_count = spec.space, 0
    for _ in range(_MONTE_CARLO_BLOCK_COUNT):
        points = space.sample_operating(rng, _MONTE_CARLO_BLOCK_SIZE)
        inside_count += int(space.is_in_any_region(points, regions).sum())
    outside_count = _MONTE_CARLO_BLOCK_COUNT * _MONTE_CARLO_BLOCK_SIZE - inside_count
    alpha = _PROBABILITY_BOUND_ALPHA_FRACTION * (1 - spec.gate.confidence)
    return float(betainccinv(inside_count + 1, outside_count, alpha))
