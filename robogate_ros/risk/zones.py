"""Regions to report: danger zones, failure modes, an operating range and sim-to-real gaps."""

from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.conditions import Region
from robogate_ros.risk.box_search import Box, BoxSearch
from robogate_ros.risk.inference.sampling import sample_evaluation_points
from robogate_ros.risk.model import RiskModel

_POINT_COUNT = 8192
_MAX_ZONES = 4
_MIN_VOLUME_FRACTION = 0.005
_MIN_NEW_FRACTION = 0.25  # of a zone, outside the zones before it
_MIN_GAP = 0.12  # difference in success probability
_MIN_CREDIBLE_GAP = 0.03
_ERROR_PROBABILITY = 0.1  # Maximum posterior probability that a claim about a box is wrong.


@dataclass(frozen=True)
class RiskZone:
    """A box of conditions. The field names are JSON keys.

    Attributes:
        text: Its description.
        limits: The bounds or choices of each constrained condition.
        share: Its fraction of the explored range.
        p_success: Mean predicted success probability inside it.
        trials: Number of trials inside it.
        failures: Number of those that failed.
        failure_mode: The most probable mode inside it, if trials have modes.
    """

    text: str
    limits: Region
    share: float
    p_success: float
    trials: int
    failures: int
    failure_mode: str | None


@dataclass(frozen=True)
class SimToRealGap:
    """A box in which hardware differs from simulation. The field names are JSON keys.

    `p_sim` and `p_real` are the two mean success probabilities. The rest are as in `RiskZone`.
    """

    text: str
    limits: Region
    share: float
    p_sim: float
    p_real: float
    trials: int
    failures: int


class PredictionSample:
    """The predictions of `model` on a fixed Latin hypercube over the explored range.

    Attributes:
        points: (points, conditions) matrix.
        samples: (particles, points) success probabilities.
        p: Their mean at each point.
        box_search: A search over `points`.
    """

    def __init__(self, model: RiskModel) -> None:
        self._model = model
        self.points = sample_evaluation_points(model.space, _POINT_COUNT)
        self.samples = model.surface.predict_samples(self.points)
        self.p = self.samples.mean(axis=0, dtype=float)
        self.box_search = BoxSearch(model.space, self.points)
        self._mode_names = model.mode_classifier.mode_names
        # (modes, points) probability of a failure with each mode.
        self._mode_probabilities = (
            (1 - self.p) * model.mode_classifier.predict_probabilities(self.points)
            if self._mode_names
            else np.empty((0, len(self.points)))
        )

    def find_danger_zones(self, required_rate: float) -> list[RiskZone]:
        """Return the boxes where failure is likelier than not or, if none, the weakest region.

        Args:
            required_rate: A zone's success rate must be credibly below this.
        """
        worst_rate = float(np.quantile(self.p, _MIN_VOLUME_FRACTION))
        threshold = max(0.5, (worst_rate + min(required_rate, float(np.median(self.p)))) / 2)
        zones = [
            self._build_zone(box)
            for box in self._cover_positive_scores(threshold - self.p, negative_weight=3)
            if self._compute_rate_quantile(box, 1 - _ERROR_PROBABILITY) < required_rate
        ]
        return [zone for zone in zones if zone.failures or self._model.prior]

    def find_failure_mode_zones(self) -> list[RiskZone]:
        """Return, for each failure mode, the box in which it is most probable."""
        return [
            self._build_zone(self.box_search.find_best_box(p - np.quantile(p, 0.99) / 2), name)
            for name, p in zip(self._mode_names, self._mode_probabilities, strict=True)
        ]

    def find_operating_zone(self, required_rate: float) -> RiskZone | None:
        """Return the largest box whose success rate is halfway from `required_rate` to the best.

        A box that only just met the requirement could not be certified in finitely many trials.

        Returns:
            None if no box is predicted to reach `required_rate`.
        """
        search = self.box_search
        box, candidates = search.create_full_box(), []
        failure_rates = np.geomspace(0.9, (1 - required_rate) / 4, 32)
        for max_failure_rate in np.append(1, failure_rates):
            box = search.optimize_box(box, self.p - (1 - max_failure_rate))
            is_inside = search.is_in_box(box)
            if is_inside.mean() < _MIN_VOLUME_FRACTION:
                break
            candidates.append((float(self.p[is_inside].mean()), box))
        best_rate = max(rate for rate, _ in candidates)
        if best_rate < required_rate:
            return None
        target_rate = (required_rate + best_rate) / 2
        rate, box = next(candidate for candidate in candidates if candidate[0] >= target_rate)
        # A constraint that contributes little of the margin is probably noise, and is removed.
        for column, full_mask in enumerate(search.create_full_box()):
            relaxed_box = [*box[:column], full_mask, *box[column + 1 :]]
            if self.p[search.is_in_box(relaxed_box)].mean() >= rate - (rate - required_rate) / 4:
                box = relaxed_box
        return self._build_zone(box)

    def find_sim_to_real_gaps(self) -> list[SimToRealGap]:
        """Return the boxes where the model credibly differs from its prior, the largest first."""
        simulation_prior = self._model.surface.encoder.simulation_prior
        if simulation_prior is None:
            return []
        p_simulated, gaps = simulation_prior.predict_success(self.points), []
        for sign, quantile in ((-1, 1 - _ERROR_PROBABILITY), (1, _ERROR_PROBABILITY)):
            scores = sign * (self.p - p_simulated) - _MIN_GAP
            for box in self._cover_positive_scores(scores, negative_weight=1):
                zone = self._build_zone(box)
                p_sim = float(p_simulated[self.box_search.is_in_box(box)].mean())
                credible_gap = sign * (self._compute_rate_quantile(box, quantile) - p_sim)
                if zone.trials and credible_gap > _MIN_CREDIBLE_GAP:
                    region = zone.text, zone.limits, zone.share
                    gaps.append(
                        SimToRealGap(*region, p_sim, zone.p_success, zone.trials, zone.failures)
                    )
        return sorted(gaps, key=lambda gap: -gap.share * abs(gap.p_sim - gap.p_real))

    def _cover_positive_scores(self, scores: np.ndarray, negative_weight: int) -> list[Box]:
        """Cover the positive `scores` greedily. A higher `negative_weight` gives purer boxes."""
        scores = np.where(scores > 0, scores, scores * negative_weight)
        boxes: list[Box] = []
        for _ in range(2 * _MAX_ZONES):
            box = self.box_search.find_best_box(scores)
            is_inside = self.box_search.is_in_box(box)
            new_volume = np.mean(is_inside & (scores > 0))
            is_negligible = scores[is_inside].sum() <= 0 or new_volume < _MIN_VOLUME_FRACTION
            if is_negligible or len(boxes) == _MAX_ZONES:
                break
            if new_volume >= _MIN_NEW_FRACTION * is_inside.mean():
                boxes.append(box)
            scores = np.where(is_inside, np.minimum(scores, 0), scores)
        return boxes

    def _compute_rate_quantile(self, box: Box, quantile: float) -> float:
        """Return a posterior quantile of the mean success probability over `box`."""
        indicator = self.box_search.is_in_box(box).astype(np.float32)
        return float(np.quantile(self.samples @ indicator / indicator.sum(), quantile))

    def _build_zone(self, box: Box, failure_mode: str | None = None) -> RiskZone:
        model, search = self._model, self.box_search
        region, is_inside = search.to_region(box), search.is_in_box(box)
        is_trial_inside = model.space.is_in_region(model.matrix, region)
        if failure_mode is None and self._mode_names:
            mode_totals = self._mode_probabilities[:, is_inside].sum(axis=1)
            failure_mode = self._mode_names[mode_totals.argmax()]
        return RiskZone(
            text=model.space.describe_region(region) if region else "the whole explored range",
            limits=region,
            share=float(is_inside.mean()),
            p_success=float(self.p[is_inside].mean()),
            trials=int(is_trial_inside.sum()),
            failures=int((is_trial_inside & ~model.successes).sum()),
            failure_mode=failure_mode,
        )
