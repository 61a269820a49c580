"""Online anomaly scores of a running episode. They raise warnings, and never decide an outcome."""

from collections import deque
from dataclasses import replace

import numpy as np

from robogate_ros.domain.assessment import Alarm
from robogate_ros.scoring.anomaly.force_model import (
    IMPULSE_COLUMN,
    LAG_STEPS,
    LoadState,
    build_record,
    get_load_state,
    list_regimes,
    prepend_lag_rows,
)
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from robogate_ros.scoring.anomaly.paths import compute_path_error, get_path_score_name
from robogate_ros.scoring.anomaly.training_episode import TrainingEpisode
from robogate_ros.scoring.grippers.grasp import Grasp
from robogate_ros.scoring.signals.estimator import ToolStateBlock
from robogate_ros.scoring.signals.tool_state import TIME
from robogate_ros.scoring.tracking.tracker import ManipulationTracker

MAX_TRAINING_STEPS = 6000


class AnomalyDetector:
    """Scores against a nominal model, and collects training data until the model is calibrated.

    Args:
        model: The nominal model, or None to collect training data only.
        capacity: The maximum length of `force_residuals`.
        own_stages: The stages of a task that is no transfer, or None for a transfer.

    Attributes:
        force_residuals: For the latest steps: the time (s), the force's prediction error in
            standard deviations, and its alarm limit.
        peak_scores: The largest `surprise`, `ci_mse` and `anomaly` so far.
        anomaly: The latest score divided by its alarm limit, or None without a calibrated model.
    """

    def __init__(
        self, model: NominalModel | None, capacity: int, own_stages: tuple[str, ...] | None
    ) -> None:
        self._model, self._own_stages = model, own_stages
        self._stages = model.wrench.stages if model else own_stages or ()
        self._regimes = list_regimes(self._stages)
        self._is_calibrated = model is not None and model.threshold is not None
        self._load_states: list[LoadState] = []
        self._lag_rows: np.ndarray | None = None
        self._records: list[np.ndarray] = []
        self._step_count = 0
        self._first_paths: dict[str, np.ndarray] = {}
        limits = [
            model.get_alarm_limit(name) if model else None for name in (*self._regimes, "jam")
        ]
        self._limits = np.array([limit or np.inf for limit in limits])
        self.force_residuals: deque[tuple[float, float, float]] = deque(maxlen=capacity)
        self.peak_scores: dict[str, float] = {}
        self.anomaly: float | None = None

    def record_step(self, tracker: ManipulationTracker) -> None:
        """Record the load at the step that `tracker` has just reached."""
        self._load_states.append(get_load_state(tracker, self._stages))

    def check_block(self, block: ToolStateBlock) -> list[Alarm]:
        """Return the force alarms of `block`, each of whose steps has been recorded."""
        record, self._load_states = build_record(block.table, self._load_states), []
        self._step_count += len(record)
        if self._is_collecting:
            self._records.append(record)
        elif self._records:
            self._records = []
        if self._model is None:
            return []
        rows = prepend_lag_rows(record, self._lag_rows)
        self._lag_rows = rows[-LAG_STEPS:]
        residuals, regimes = self._model.wrench.compute_residuals(rows)
        times, limits = block.table[:, TIME].tolist(), self._limits[regimes]
        self.force_residuals.extend(zip(times, residuals.tolist(), limits.tolist(), strict=True))
        self._update_peak("surprise", float(residuals.max()))
        if not self._is_calibrated:
            return []
        force_ratios, jam_ratios = residuals / limits, record[:, IMPULSE_COLUMN] / self._limits[-1]
        self.anomaly = float(max(force_ratios.max(), jam_ratios.max()))
        self._update_peak("anomaly", self.anomaly)
        alarms = []
        if self.anomaly > 1:
            for step in np.flatnonzero(force_ratios > 1)[:1].tolist():
                text = (
                    f"the force is {residuals[step]:.0f} standard deviations from what good "
                    f"episodes felt while {self._regimes[regimes[step]]}"
                )
                alarms.append(Alarm(times[step], "surprise", text))
            for step in np.flatnonzero(jam_ratios > 1)[:1].tolist():
                text = "the part has resisted harder and longer than in good episodes"
                alarms.append(Alarm(times[step], "jam", text))
        return alarms

    def score_path(self, kind: str, path: np.ndarray) -> tuple[float | None, float | None]:
        """Return the CI-MSE (m^2) of the `path` of an interval of `kind`, and its alarm limit.

        Only an episode's first interval of each kind has a limit, as only those calibrate it.
        """
        is_first = self._first_paths.setdefault(kind, path) is path
        if self._model is None or kind not in self._model.paths:
            return None, None
        error = compute_path_error(path, self._model.paths[kind])
        self._update_peak("ci_mse", error)
        limit = self._model.get_alarm_limit(get_path_score_name(kind)) if is_first else None
        if limit:
            self._update_peak("anomaly", error / limit)
        return error, limit

    def serialize_episode(self, grasp: Grasp | None, contact_forces: dict[str, float]) -> str:
        """Return a `TrainingEpisode` in JSON, or "" if the model is calibrated or it is too long.

        Args:
            grasp: The last grasp that lifted and released an object, if any.
            contact_forces: The peak force in N of each kind of contact.
        """
        if not self._is_collecting or not self._records:
            return ""
        own_stages = None if self._own_stages is None else self._stages
        record = np.concatenate(self._records)
        episode = TrainingEpisode(
            record, self._first_paths, own_stages=own_stages, contact_forces=contact_forces
        )
        if grasp and (state := grasp.end_state):
            episode = replace(
                episode,
                release=np.array(state.position),
                grasp_height=grasp.start_state.z,
                release_speed=state.speed,
                release_tilt=state.compute_tilt(grasp.start_state),
            )
        return episode.to_json()

    @property
    def _is_collecting(self) -> bool:
        return not self._is_calibrated and self._step_count <= MAX_TRAINING_STEPS

    def _update_peak(self, name: str, value: float) -> None:
        self.peak_scores[name] = max(self.peak_scores.get(name, 0.0), value)
