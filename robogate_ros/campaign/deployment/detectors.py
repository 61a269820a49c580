"""The change detectors of a deployment, built from its certificate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from robogate_ros.campaign.deployment.certificate import HIGHER_IS_BETTER_BY_MARGIN, Certificate
from robogate_ros.campaign.deployment.envelope import CertifiedBound
from robogate_ros.campaign.deployment.regions import WatchedRegion
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.criteria import Criterion, Grade
from robogate_ros.gate.drift import (
    WARNING_ODDS_RATIO,
    WITHDRAWAL_ODDS_RATIO,
    MarginDetector,
    RateDetector,
    create_degradation_detector,
    create_requirement_detectors,
)

# At most this fraction of normal cycles exceeds a bound's tolerance. After a persistent change all
# cycles do, so a much longer mean run length adds a delay of only a few cycles.
_BOUND_EXCESS_RATE = 0.1
_BOUND_MEAN_RUN_LENGTH = 10**6
_MAX_UNCONFIRMED_RATE = 0.5
_MIN_REQUIRED_RATE = 0.01  # a lower required rate would need an impractically large detector


@dataclass(frozen=True)
class CycleDetector:
    """A CUSUM detector, with its input and its message.

    Attributes:
        name: Its key in the stored state.
        cusum: Accumulates the evidence.
        is_bad: Classifies a cycle, or returns None if the detector does not apply to it.
        describe_alarm: Returns the alarm's text, given the cycle that raised it.
        withdraws_go: Whether its alarm withdraws GO. Otherwise it is a warning.
    """

    name: str
    cusum: RateDetector
    is_bad: Callable[[Trial], bool | None]
    describe_alarm: Callable[[Trial], str]
    withdraws_go: bool


def build_detectors(certificate: Certificate, mean_run_length: float) -> list[CycleDetector]:
    """Return the detectors for `certificate`.

    Args:
        certificate: The reference values.
        mean_run_length: The minimum mean number of cycles to a false alarm, for each warning, and
            for all the criteria together.
    """
    detectors = list(_build_rate_warnings(certificate, mean_run_length))
    criteria = [
        criterion
        for criterion in _collect_criteria(certificate)
        if criterion.required_rate >= _MIN_REQUIRED_RATE
    ]
    regions = certificate.watched_regions
    criterion_run_length = mean_run_length * (len(criteria) + len(regions))
    for criterion in criteria:
        detectors += _build_criterion_detectors(criterion, criterion_run_length)
    for region in regions:
        detectors += _build_unmarked_region_detectors(region, criterion_run_length)
    detectors.append(_build_unconfirmed_detector())
    detectors += map(_build_bound_detector, certificate.bounds)
    for name, samples in certificate.margin_samples.items():
        detectors.append(_build_margin_detector(name, samples, mean_run_length))
    return detectors


def get_bounded_measure(bound: CertifiedBound, cycle: Trial) -> float | None:
    """Return the measure of `cycle` that `bound` applies to, or None if it is not reliable.

    The mass of an object that slips or drops is underestimated, so a lower bound applies only to
    successes.
    """
    is_reliable = cycle.success or (cycle.success is False and bound.tolerance > 0)
    return cycle.measures.get(bound.measure) if is_reliable else None


def describe_bound_excess(bound: CertifiedBound, cycle: Trial) -> str:
    """Return the message for a `cycle` whose measure is outside `bound`."""
    value = cycle.measures[bound.measure] - bound.bias
    return f"measured {value:.3g} {bound.unit}, outside the certified range ({bound.description})"


def _build_rate_warnings(
    certificate: Certificate, mean_run_length: float
) -> Iterator[CycleDetector]:
    baseline_rate = certificate.baseline_success_rate
    confident_rate = certificate.confident_success_rate
    yield CycleDetector(
        "success_drift",
        create_degradation_detector(baseline_rate, mean_run_length),
        lambda cycle: None if cycle.success is None else not cycle.success,
        lambda _: f"success has fallen below the {baseline_rate:.1%} seen at certification",
        withdraws_go=False,
    )
    yield CycleDetector(
        "doubt_drift",
        create_degradation_detector(confident_rate, mean_run_length),
        lambda cycle: cycle.needs_label if cycle.success else None,
        lambda _: f"the scorer cannot confirm over {1 - confident_rate:.0%} of its successes",
        withdraws_go=False,
    )


def _collect_criteria(certificate: Certificate) -> Iterator[Criterion]:
    yield from certificate.criteria
    for region in certificate.watched_regions:
        yield region.criterion
        # A lower overall rate is already enforced by the success criterion.
        if region.overall_success_rate > certificate.spec.gate.success_rate:
            yield replace(
                region.criterion,
                name=f"{region.criterion.name}.overall",
                required_rate=round(region.overall_success_rate, 4),
                suffix=f", as is needed overall for a {region.criterion.requirement}",
                part=None,
            )


def _build_criterion_detectors(criterion: Criterion, mean_run_length: float) -> list[CycleDetector]:
    def is_bad(cycle: Trial) -> bool | None:
        if criterion.part is not None and not cycle.conditions[criterion.part]:
            return None
        # A cycle that could not be graded counts as bad: GO requires evidence.
        grade = criterion.grade_trial(cycle)
        return None if grade is None else grade is not Grade.GOOD

    def describe_alarm(cycle: Trial) -> str:
        note = f"could not be scored ({cycle.note})" if cycle.success is None else cycle.note
        detail = f"; the last one {'failed: ' if cycle.success is False else ''}{note}"
        return f"the cycles no longer show a {criterion.requirement}{detail if note else ''}"

    return _build_requirement_detectors(
        criterion.name, 1 - criterion.required_rate, mean_run_length, is_bad, describe_alarm
    )


def _build_requirement_detectors(
    name: str,
    allowed_rate: float,
    mean_run_length: float,
    is_bad: Callable[[Trial], bool | None],
    describe_alarm: Callable[[Trial], str],
) -> list[CycleDetector]:
    cusums = create_requirement_detectors(allowed_rate, mean_run_length)
    return [
        CycleDetector(name + suffix, cusum, is_bad, describe_alarm, withdraws_go=True)
        for suffix, cusum in zip(("", ".slow", ".excess"), cusums, strict=True)
    ]


def _build_unconfirmed_detector() -> CycleDetector:
    """GO needs evidence, and an outcome that would need a label is none."""

    def describe_alarm(cycle: Trial) -> str:
        return (
            f"the scorer cannot confirm over {_MAX_UNCONFIRMED_RATE:.0%} of the cycles, so they "
            f"show no success rate; for the last one, {cycle.note or 'it gave no reason'}"
        )

    return CycleDetector(
        "unconfirmed",
        RateDetector(_MAX_UNCONFIRMED_RATE, WITHDRAWAL_ODDS_RATIO, _BOUND_MEAN_RUN_LENGTH),
        lambda cycle: cycle.success is None or cycle.needs_label,
        describe_alarm,
        withdraws_go=True,
    )


def _build_unmarked_region_detectors(
    region: WatchedRegion, mean_run_length: float
) -> list[CycleDetector]:
    """At a cell that does not mark `region`, each failure that could lie in it counts there."""
    criterion = region.criterion

    def is_bad(cycle: Trial) -> bool | None:
        if cycle.id < region.max_unmarked_cycle_count or cycle.conditions[region.marked_key]:
            return None
        is_located = region.min_mass_kg < math.inf and "mass" in cycle.measures
        return not cycle.success and not is_located

    def describe_alarm(cycle: Trial) -> str:
        return (
            f"the cycles no longer show a {criterion.requirement}: they fail too often if the "
            f"failures lie there, and the cell has never published {criterion.part!r} on `mark` "
            "to show that they do not"
        )

    allowed_rate = region.probability * (1 - criterion.required_rate)
    return _build_requirement_detectors(
        f"{criterion.name}.unmarked", allowed_rate, mean_run_length, is_bad, describe_alarm
    )


def _build_bound_detector(bound: CertifiedBound) -> CycleDetector:
    def is_bad(cycle: Trial) -> bool | None:
        value = get_bounded_measure(bound, cycle)
        return None if value is None else bound.is_exceeded_by(value)

    return CycleDetector(
        bound.name,
        RateDetector(_BOUND_EXCESS_RATE, WARNING_ODDS_RATIO, _BOUND_MEAN_RUN_LENGTH),
        is_bad,
        lambda cycle: describe_bound_excess(bound, cycle),
        withdraws_go=True,
    )


def _build_margin_detector(
    name: str, samples: list[float], mean_run_length: float
) -> CycleDetector:
    higher_is_better = HIGHER_IS_BETTER_BY_MARGIN[name]
    cusum = MarginDetector(samples, higher_is_better=higher_is_better, mean_run=mean_run_length)

    def is_bad(cycle: Trial) -> bool | None:
        value = cycle.measures.get(name) if cycle.success else None
        return None if value is None else cusum.is_beyond_quartile(value)

    text = (
        f"{name.replace('_', ' ')} has drifted {'below' if higher_is_better else 'above'} "
        f"{cusum.quartile:.3g}, where only a quarter of the certify trials lay"
    )
    return CycleDetector(f"{name}_drift", cusum, is_bad, lambda _: text, withdraws_go=False)
