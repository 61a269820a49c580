"""The summary of a risk model for an engineer, as plain data."""

from dataclasses import dataclass

import numpy as np
import yaml

from robogate_ros.domain.conditions import Region
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.closed_form import ClosedForm, fit_closed_form
from robogate_ros.risk.importance import SobolIndex, compute_sobol_indices
from robogate_ros.risk.inference.blas_threads import limit_blas_threads
from robogate_ros.risk.inference.convergence import estimate_misclassified_fraction, has_converged
from robogate_ros.risk.model import RiskModel
from robogate_ros.risk.zones import PredictionSample, RiskZone, SimToRealGap

MIN_REPORTED_EXTRAPOLATION = 0.01  # fraction of the explored range
_MIN_REPORTED_SOBOL_INDEX = 0.03


@dataclass(frozen=True)
class Findings:
    """What a risk model shows about a policy. The field names are JSON keys.

    Attributes:
        trials: Number of trials with an outcome.
        failures: Number of those that failed.
        required: The success rate that `operating` must reach.
        importance: The total Sobol index of each condition, in descending order.
        interactions: The interaction indices of pairs, in descending order.
        danger_zones: Regions where the policy is likely to fail.
        failure_modes: For each mode, the region where it is most probable.
        operating: The suggested operating range, if any box reaches `required`.
        operating_yaml: That range as a spec's `conditions` block, or "".
        closed_form: A logistic approximation of the model, if the trials support one.
        gaps: Regions where hardware differs from the simulation prior.
        extrapolated: Fraction of the explored range that is out-of-distribution.
        misjudged: Expected fraction of the explored range on the wrong side of the boundary.
        settled: Whether the boundary estimate has converged.
    """

    trials: int
    failures: int
    required: float
    importance: list[SobolIndex]
    interactions: list[SobolIndex]
    danger_zones: list[RiskZone]
    failure_modes: list[RiskZone]
    operating: RiskZone | None
    operating_yaml: str
    closed_form: ClosedForm | None
    gaps: list[SimToRealGap]
    extrapolated: float
    misjudged: float
    settled: bool

    def lines(self) -> list[str]:
        """Return the findings as short sentences."""
        if not self.trials:
            return ["No trial has an outcome yet."]
        lines = []
        if self.failures in (0, self.trials):
            lines.append(f"Every trial {'failed' if self.failures else 'succeeded'}: no boundary.")
        if importances := [
            f"{' with '.join(index.conditions)} {index.share:.0%}"
            for index in self.importance + self.interactions
            if index.share >= _MIN_REPORTED_SOBOL_INDEX
        ]:
            lines.append(f"What matters: {', '.join(importances)}.")
        for zone in self.danger_zones:
            mode = f", mostly by {zone.failure_mode}" if zone.failure_mode else ""
            lines.append(f"Danger: {zone.text} ({_format_zone_statistics(zone)}{mode}).")
        if len(self.failure_modes) > 1:
            lines += [f"Mode {zone.failure_mode}: {zone.text}." for zone in self.failure_modes]
        if self.closed_form and (boundary := self.closed_form.boundary):
            lines.append(f"Boundary: {boundary.equation}")
            lines.append(
                f"Success is likelier {boundary.safe_side} it. {boundary.validity} "
                f"It agrees with the full model over {self.closed_form.agreement:.0%} of the range."
            )
        lines += [
            f"Hardware differs from simulation: {gap.text} ({gap.p_real:.0%} success against "
            f"{gap.p_sim:.0%}; {gap.failures} of {gap.trials} trials failed)."
            for gap in self.gaps
        ]
        if self.operating:
            statistics = _format_zone_statistics(self.operating)
            lines.append(f"Suggested range: {self.operating.text} ({statistics}).")
        else:
            lines.append(f"No box of conditions is yet predicted to reach {self.required:.1%}.")
        lines.append(
            f"About {self.misjudged:.1%} of the range may be on the wrong side of 50%: "
            + ("the boundary has settled." if self.settled else "the boundary has not settled.")
        )
        if self.extrapolated >= MIN_REPORTED_EXTRAPOLATION:
            lines.append(f"The model extrapolates over {self.extrapolated:.0%} of the range.")
        return lines


@limit_blas_threads()
def summarise(
    model: RiskModel, required: float | None = None, solve_for: str | None = None
) -> Findings:
    """Compute the findings of a risk model.

    Args:
        model: The fitted model.
        required: The success rate, from 0 to 1, that the suggested range must reach. Defaults to
            the spec's.
        solve_for: The condition to solve the boundary for. Defaults to the most important one.

    Raises:
        BadInput: If there is no boundary along `solve_for`.
    """
    required = model.spec.gate.success_rate if required is None else required
    predictions = PredictionSample(model)
    importance, interactions = compute_sobol_indices(model)
    ranked_names = [index.conditions[0] for index in importance]
    trial_count = len(model.successes)
    operating = predictions.find_operating_zone(required) if trial_count else None
    misclassified = estimate_misclassified_fraction(predictions.samples, model.surface.weights)
    return Findings(
        trials=trial_count,
        failures=int((~model.successes).sum()),
        required=required,
        importance=importance,
        interactions=interactions,
        danger_zones=predictions.find_danger_zones(required) if trial_count else [],
        failure_modes=predictions.find_failure_mode_zones(),
        operating=operating,
        operating_yaml=_format_conditions_yaml(model.space, operating.limits) if operating else "",
        closed_form=fit_closed_form(model, predictions, ranked_names, solve_for),
        gaps=predictions.find_sim_to_real_gaps(),
        extrapolated=float(model.detect_extrapolation(predictions.points).mean()),
        misjudged=misclassified,
        settled=has_converged(misclassified, trial_count, model.spec.explore.tolerance),
    )


def _format_zone_statistics(zone: RiskZone) -> str:
    return (
        f"{zone.share:.0%} of the range, predicted success {zone.p_success:.0%}; "
        f"{zone.failures:,} of {zone.trials:,} trials failed"
    )


def _format_conditions_yaml(space: ConditionSpace, operating: Region) -> str:
    """Return a spec's `conditions` block. Weights are dropped: they describe the previous range."""
    conditions = {}
    for axis in space.axes:
        entry = axis.condition.model_dump(
            mode="json", exclude_defaults=True, exclude={"operating", "weights"}
        )
        conditions[axis.name] = entry | (
            {"operating": operating[axis.name]} if axis.name in operating else {}
        )
    lines = [
        yaml.safe_dump(
            {name: entry},
            default_flow_style=True,
            sort_keys=False,
            width=np.inf,
            allow_unicode=True,
        )
        for name, entry in (conditions | space.fixed).items()
    ]
    return "conditions:\n" + "".join(f"  {line.strip()[1:-1]}\n" for line in lines)
