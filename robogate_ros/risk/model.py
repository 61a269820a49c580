"""The risk model: the success probability under any conditions, with its uncertainty."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from robogate_ros.domain.documents import validate_document
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.json_documents import read_json
from robogate_ros.domain.space import ConditionRow, ConditionSpace
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.units import BYTES_PER_MB
from robogate_ros.risk.coverage import ExtrapolationDetector
from robogate_ros.risk.failure_modes import FailureModeClassifier
from robogate_ros.risk.inference.blas_threads import limit_blas_threads
from robogate_ros.risk.inference.features import FeatureEncoder
from robogate_ros.risk.inference.surface import SuccessSurface, fit_surface, fit_unguided_surface
from robogate_ros.risk.serialization import (
    MODEL_FORMAT,
    deserialize_surface,
    parse_array,
    serialize_surface,
    validate_format,
)
from robogate_ros.system.file_types import MODEL
from robogate_ros.system.owned_files import write_own_file

# Mappings from condition names to values in the spec's units, or a (points, conditions) matrix.
Points: TypeAlias = Sequence[ConditionRow] | np.ndarray

CREDIBLE_QUANTILES = (0.05, 0.95)
_CHUNK_SIZE = 8192
_MAX_FILE_BYTES = 500 * BYTES_PER_MB
_STORED_SPEC_KEYS = ("conditions", "catalogue", "forbidden", "explore")


@dataclass(frozen=True)
class RiskPrediction:
    """Arrays with one entry for each point.

    Attributes:
        p: Posterior mean of the success probability.
        low: Lower end of its 90% credible interval.
        high: Upper end of that interval.
        extrapolating: Whether the point is out-of-distribution with respect to the trials.
    """

    p: np.ndarray
    low: np.ndarray
    high: np.ndarray
    extrapolating: np.ndarray


@dataclass(frozen=True, eq=False)
class RiskModel:
    """A Bayesian model of success as a function of the conditions. Create one with `fit`.

    Attributes:
        spec: The conditions and the required success rate.
        surface: The posterior of the success probability.
        matrix: (trials, conditions) training points.
        successes: Their Boolean outcomes.
        failure_modes: Their failure modes, which may be any strings, or None.
        prior: The model of simulated trials that guided the fit, if any.
    """

    spec: Spec
    surface: SuccessSurface
    matrix: np.ndarray
    successes: np.ndarray
    failure_modes: tuple[str | None, ...]
    prior: "RiskModel | None" = None

    @classmethod
    @limit_blas_threads()
    def fit(
        cls,
        spec: Spec,
        rows: Points,
        successes: Sequence[bool] | np.ndarray,
        failure_modes: Sequence[str | None] | None = None,
        prior: "RiskModel | None" = None,
    ) -> "RiskModel":
        """Fit a model to trials. The result is deterministic.

        Args:
            spec: Defines the conditions, their ranges and their units.
            rows: The conditions of each trial.
            successes: Whether each trial succeeded.
            failure_modes: The failure mode of each trial, or None where it has none.
            prior: A model of simulated trials. It has weight as far as these trials agree with it.

        Raises:
            BadInput: If the lengths differ, or an outcome is not Boolean.
        """
        matrix = _to_matrix(spec.space, rows)
        outcomes = _parse_outcomes(successes, len(matrix))
        modes = (None,) * len(matrix) if failure_modes is None else tuple(failure_modes)
        if len(modes) != len(matrix):
            raise BadInput(
                f"failure_modes has {len(modes)} entries, expected {len(matrix)}; "
                "give one failure mode or None for each row"
            )
        if prior:
            surface = fit_surface(_build_encoder(spec.space, prior), matrix, outcomes)
        else:
            surface = fit_unguided_surface(spec.space, matrix, outcomes)
        return cls(spec, surface, matrix, outcomes, modes, prior)

    @classmethod
    def from_trials(
        cls, spec: Spec, trials: Sequence[Trial], sim_trials: Sequence[Trial] = ()
    ) -> "RiskModel":
        """Fit a model to the trials that have an outcome, at their achieved conditions.

        Args:
            spec: Defines the conditions, their ranges and their units.
            trials: The trials to fit.
            sim_trials: Simulated trials, whose model becomes the prior.
        """
        labelled_trials = [trial for trial in trials if trial.success is not None]
        has_prior = any(trial.success is not None for trial in sim_trials)
        return cls.fit(
            spec,
            [trial.actual_conditions for trial in labelled_trials],
            [trial.success is True for trial in labelled_trials],
            [trial.failure_mode for trial in labelled_trials],
            cls.from_trials(spec, sim_trials) if has_prior else None,
        )

    @classmethod
    def load(cls, path: str | Path) -> "RiskModel":
        """Read the model that `save` wrote to `path`, in format 1 or 2.

        Raises:
            BadInput: If the file is unreadable, incomplete or of another format.
        """
        data = read_json(Path(path), _MAX_FILE_BYTES)
        try:
            return _deserialize_model(data)
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise BadInput(
                f"{path} is not a valid {MODEL_FORMAT} ({error!s:.200}); "
                "fit and save the model again"
            ) from None

    def save(self, path: str | Path) -> None:
        """Write the model, its trials and its prior to `path` as JSON, atomically.

        Raises:
            BadInput: If the file cannot be written, or `path` is a file other than a risk model.
        """
        text = json.dumps(_serialize_model(self), separators=(",", ":"), default=np.ndarray.tolist)
        try:
            write_own_file(Path(path), text, MODEL)
        except OSError as error:
            raise BadInput(f"cannot write {path}: {error.strerror or error}") from None

    @property
    def space(self) -> ConditionSpace:
        """The spec's conditions, which define the columns of a matrix."""
        return self.spec.space

    def p_success(self, points: Points) -> np.ndarray:
        """Return the posterior mean success probability at each of `points`."""
        return self.surface.predict_mean(_to_matrix(self.space, points))

    def predict(self, points: Points) -> RiskPrediction:
        """Return the success probability at each of `points`, with its credible interval."""
        matrix = _to_matrix(self.space, points)
        p = self.surface.predict_mean(matrix)
        chunks = np.array_split(matrix, 1 + len(matrix) // _CHUNK_SIZE)
        low, high = np.hstack(
            [
                np.quantile(self.surface.predict_samples(chunk), CREDIBLE_QUANTILES, axis=0)
                for chunk in chunks
            ]
        )
        is_extrapolated = self.detect_extrapolation(matrix)
        return RiskPrediction(p, np.minimum(low, p), np.maximum(high, p), is_extrapolated)

    def detect_extrapolation(self, points: Points) -> np.ndarray:
        """Return whether each of `points` is beyond the trials' values, or in a gap among them."""
        return self._extrapolation_detector.detect_extrapolation(_to_matrix(self.space, points))

    def likely_failure(self, points: Points) -> list[str | None]:
        """Return the most probable failure mode at each of `points`, given a failure.

        The entries are None if no training trial has a failure mode.
        """
        return self.mode_classifier.predict_modes(_to_matrix(self.space, points))

    @cached_property
    def mode_classifier(self) -> FailureModeClassifier:
        """The model of the failure mode given a failure, fitted on first use."""
        return FailureModeClassifier(self.space, self.matrix, self.successes, self.failure_modes)

    @cached_property
    def _extrapolation_detector(self) -> ExtrapolationDetector:
        return ExtrapolationDetector(self.space, self.matrix)


def _build_encoder(space: ConditionSpace, prior: RiskModel | None) -> FeatureEncoder:
    return FeatureEncoder(space, prior.surface.to_simulation_prior(space) if prior else None)


def _to_matrix(space: ConditionSpace, points: Points) -> np.ndarray:
    if not isinstance(points, np.ndarray):
        return space.to_matrix(points)
    if points.ndim != 2 or points.shape[1] != len(space.axes):
        raise BadInput(
            f"the matrix has shape {points.shape}, expected (points, {len(space.axes)}); "
            f"give the columns: {', '.join(space.names)}"
        )
    if not np.isfinite(points).all():
        row, column = np.argwhere(~np.isfinite(points))[0]
        raise BadInput(
            f"{space.names[column]} is {points[row, column]} in row {row} of the matrix, "
            "expected a finite value; remove the row"
        )
    return points.astype(float, copy=False)


def _parse_outcomes(successes: Sequence[bool] | np.ndarray, row_count: int) -> np.ndarray:
    outcomes = np.asarray(successes)
    if outcomes.shape != (row_count,):
        raise BadInput(
            f"successes has shape {outcomes.shape}, expected ({row_count},); "
            "give one outcome for each row"
        )
    if outcomes.dtype.kind not in "biuf" or not np.isin(outcomes, (0, 1)).all():
        values = outcomes.tolist()
        invalid_value = next((value for value in values if value not in (0, 1)), outcomes.dtype)
        raise BadInput(
            f"each outcome should be True or False, got {invalid_value!r:.80}; "
            "leave out trials that have no outcome"
        )
    return outcomes.astype(bool)


def _serialize_model(model: RiskModel) -> dict[str, Any]:
    spec = model.spec.to_dict()
    gate = {"success_rate": model.spec.gate.success_rate, "max_trials": 0}
    return {
        "format": MODEL_FORMAT,
        "spec": {key: spec[key] for key in _STORED_SPEC_KEYS} | {"gate": gate},
        "matrix": model.matrix,
        "successes": model.successes,
        "failure_modes": model.failure_modes,
        **serialize_surface(model.surface),
        "prior": model.prior and _serialize_model(model.prior),
    }


def _deserialize_model(data: Mapping[str, Any]) -> RiskModel:
    validate_format(data["format"])
    spec = validate_document(Spec, data["spec"], "the stored spec")
    prior = _deserialize_model(data["prior"]) if data["prior"] else None
    trial_count, failure_modes = len(data["successes"]), tuple(data["failure_modes"])
    if len(failure_modes) != trial_count:
        raise ValueError(
            f"'failure_modes' has {len(failure_modes)} entries, expected {trial_count}"
        )
    return RiskModel(
        spec,
        deserialize_surface(data, _build_encoder(spec.space, prior)),
        parse_array(data, "matrix", (trial_count, len(spec.space.axes))),
        parse_array(data, "successes", (trial_count,)).astype(bool),
        failure_modes,
        prior,
    )
