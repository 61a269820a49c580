"""What a campaign has certified, in quantities that can be measured in production."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.deployment.envelope import (
    CertifiedBound,
    compute_certified_bounds,
    get_declared_range,
    get_declared_value,
)
from robogate_ros.campaign.deployment.regions import WatchedRegion, build_watched_region
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.criteria import Criterion
from robogate_ros.gate.drift import MIN_REFERENCE_SIZE, estimate_baseline_rate

# The measures that have a drift warning.
HIGHER_IS_BETTER_BY_MARGIN = {
    "load_margin": True,
    "peak_force": False,
    "tracking_error": False,
    "ci_mse": False,
    "cycle_time": False,
}
_DEFAULT_CONFIDENT_SUCCESS_RATE = 0.9
_MIN_CYCLE_MOTION_S = 15.0


@dataclass(frozen=True)
class Certificate:
    """The reference values of a deployment.

    Attributes:
        spec: The campaign's spec.
        baseline_success_rate: The success rate at certification.
        confident_success_rate: The fraction of those successes that needed no label.
        assumed_conditions: The conditions given to the scorer, since a cycle's are not declared.
        margin_samples: Each margin's values in the successful certify trials.
        bounds: The certified payload and speed.
        criteria: The criteria of the whole operating range, including those against a baseline.
        watched_regions: The named regions that have their own criterion.
    """

    spec: Spec
    baseline_success_rate: float
    confident_success_rate: float
    assumed_conditions: Conditions
    margin_samples: dict[str, list[float]]
    bounds: list[CertifiedBound]
    criteria: list[Criterion]
    watched_regions: list[WatchedRegion]

    @classmethod
    def of(cls, campaign: Campaign) -> Certificate:
        """Compute the certificate from the certify trials of `campaign`."""
        spec = campaign.spec
        trials = [
            trial
            for trial in campaign.trials
            if trial.purpose == "certify" and trial.part is None and trial.success is not None
        ]
        successes = [trial for trial in trials if trial.success]
        # No person labels production cycles, so their false failures are in the baseline.
        success_count = sum(
            (trial.detector_outcome or trial.monitor_outcome) != "failure" for trial in successes
        )
        tested_fraction = 1 - campaign.verdict().untested_share
        grasp_conditions = _compute_typical_grasp(spec)
        criteria = [test.criterion for test in campaign.state.gate.tests]
        bounds = compute_certified_bounds(spec, successes)
        return cls(
            spec,
            estimate_baseline_rate(success_count, len(trials)) * tested_fraction,
            _estimate_confident_success_rate(spec, successes),
            spec.space.fixed | grasp_conditions,
            _collect_margin_samples(successes, grasp_conditions),
            bounds,
            [criterion for criterion in criteria if criterion.part is None],
            [
                build_watched_region(spec, criterion, trials, bounds)
                for criterion in criteria
                if criterion.part is not None
            ],
        )

    @property
    def max_cycle_motion_s(self) -> float:
        """The seconds of motion that amount to a whole cycle, if none is found in them."""
        longest_s = max(self.margin_samples.get("cycle_time", [0.0]))
        return self.spec.monitor.timeout or max(_MIN_CYCLE_MOTION_S, 2 * longest_s)

    @property
    def summary(self) -> str:
        """One line with the baseline, the bounds and the monitored margins."""
        bounds = ", ".join(bound.description for bound in self.bounds)
        margins = ", ".join(self.margin_samples)
        return (
            f"Baseline {self.baseline_success_rate:.1%}. "
            f"Certified: {bounds or 'no condition that the signals measure'}. "
            f"Margins watched: {margins or 'none, since too few certify trials were scored'}."
        )


def _estimate_confident_success_rate(spec: Spec, successes: Sequence[Trial]) -> float:
    # Every success needs a label until the goal is known, from the spec or from a nominal model.
    is_goal_known = spec.monitor.goal or spec.success_detector
    trials = [trial for trial in successes if is_goal_known or "surprise" in trial.measures]
    if len(trials) < MIN_REFERENCE_SIZE:
        return _DEFAULT_CONFIDENT_SUCCESS_RATE
    return estimate_baseline_rate(sum(not trial.needs_label for trial in trials), len(trials))


def _compute_typical_grasp(spec: Spec) -> Conditions:
    """Return the geometric mean of the bounds of friction and of grip force, if they vary."""
    return {
        name: math.sqrt(bounds[0] * bounds[1]) or bounds[1] / 2
        for name in (spec.object.friction, spec.object.grip_force)
        if isinstance(name, str)
        and name in spec.space.names
        and (bounds := get_declared_range(spec, name))
    }


def _collect_margin_samples(
    successes: Sequence[Trial], grasp_conditions: Conditions
) -> dict[str, list[float]]:
    samples = {
        name: [
            _scale_margin(name, trial, grasp_conditions)
            for trial in successes
            if name in trial.measures
        ]
        for name in HIGHER_IS_BETTER_BY_MARGIN
    }
    return {name: values for name, values in samples.items() if len(values) >= MIN_REFERENCE_SIZE}


def _scale_margin(name: str, trial: Trial, grasp_conditions: Conditions) -> float:
    """Scale the load margin, which is proportional to friction and grip force, to those assumed."""
    value = trial.measures[name]
    if name == "load_margin":
        for condition_name, assumed_value in grasp_conditions.items():
            value *= assumed_value / (get_declared_value(condition_name, trial) or assumed_value)
    return value
