"""The nominal model: the paths, forces and goal of good episodes, and their variation."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from robogate_ros.scoring.anomaly.force_model import WrenchModel
from robogate_ros.scoring.goal import Goal, NominalRelease

_LEARNED_GOAL_KEYS = ("radius", "tolerance", "rise", "slack")


@dataclass(frozen=True)
class LogScoreStatistics:
    """The location and scale of the logarithm of one score's peak, over good episodes."""

    centre: float
    spread: float

    def standardize_score(self, score: float) -> float:
        """Return (log(score) - centre) / spread."""
        return (math.log(max(score, 1e-300)) - self.centre) / self.spread

    def compute_limit(self, threshold: float) -> float:
        """Return the score whose standardized value is `threshold`."""
        return math.exp(min(self.centre + threshold * self.spread, 300.0))


@dataclass(frozen=True, eq=False)
class NominalModel:
    """One threshold serves every score, so `false_alarm_rate` holds for all alarms together.

    reference.json stores the fields by name.
    """

    paths: dict[str, np.ndarray]  # by interval kind, (K, PATH_POINT_COUNT, 3)
    wrench: WrenchModel
    goal: Goal | None
    usual: dict[str, LogScoreStatistics]  # by score name
    threshold: float | None  # None until enough further episodes have calibrated it
    false_alarm_rate: float
    episodes: tuple[int, int]  # the numbers of training and of calibration episodes
    nominal_release: NominalRelease = field(default_factory=NominalRelease)
    contact_forces: dict[str, float] = field(default_factory=dict)  # N, by kind of contact

    def get_alarm_limit(self, score_name: str) -> float | None:
        """Return the value above which the score `score_name` alarms, or None if it never does."""
        if self.threshold is None or score_name not in self.usual:
            return None
        return self.usual[score_name].compute_limit(self.threshold)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON."""
        return asdict(self) | {
            "paths": {kind: paths.tolist() for kind, paths in self.paths.items()},
            "wrench": {
                "goal_height": self.wrench.goal_height,
                "weights": self.wrench.weights.tolist(),
                "spreads": self.wrench.spreads.tolist(),
                "stages": list(self.wrench.stages),
            },
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "NominalModel":
        """Rebuild a model from the `data` that `to_dict` returned."""
        wrench, goal = data["wrench"], data["goal"]
        return cls(
            {kind: np.array(paths) for kind, paths in data["paths"].items()},
            WrenchModel(
                wrench["goal_height"],
                np.array(wrench["weights"]),
                np.array(wrench["spreads"]),
                tuple(wrench.get("stages", ())),
            ),
            goal and Goal(tuple(goal["position"]), *(goal[key] for key in _LEARNED_GOAL_KEYS)),
            {name: LogScoreStatistics(**fields) for name, fields in data["usual"].items()},
            data["threshold"],
            data["false_alarm_rate"],
            (data["episodes"][0], data["episodes"][1]),
            NominalRelease(**data.get("nominal_release", {})),
            {kind: float(force) for kind, force in data.get("contact_forces", {}).items()},
        )
