"""The data of one good episode from which a nominal model is fitted or calibrated."""

import base64
import json
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class TrainingEpisode:
    """Stored in `Assessment.lesson`. Positions are in m in the base frame."""

    record: np.ndarray  # one row for each step, from `force_model.build_record`
    paths: dict[str, np.ndarray]  # by interval kind
    release: np.ndarray | None = None  # (3,): the tool point at the last release, if there was one
    grasp_height: float = 0.0  # its height at that object's grasp
    release_speed: float = 0.0  # m/s
    release_tilt: float = 0.0  # rad since the grasp
    own_stages: tuple[str, ...] | None = None  # of a task that is no transfer
    contact_forces: dict[str, float] = field(default_factory=dict)  # N: the peak of each kind

    def to_json(self) -> str:
        """Serialize, with the record as base64 of little-endian 32-bit floats."""
        return json.dumps(
            {
                "frames": len(self.record),
                "record": base64.b64encode(self.record.astype("<f4").tobytes()).decode(),
                "paths": {kind: path.round(6).tolist() for kind, path in self.paths.items()},
                "release": None if self.release is None else self.release.round(6).tolist(),
                "grasp_height": self.grasp_height,
                "release_speed": self.release_speed,
                "release_tilt": self.release_tilt,
                "own_stages": self.own_stages,
                "contact_forces": self.contact_forces,
            }
        )

    @classmethod
    def from_json(cls, text: str) -> "TrainingEpisode":
        """Parse the `text` that `to_json` returned."""
        data = json.loads(text)
        record = np.frombuffer(base64.b64decode(data["record"]), "<f4").astype(float)
        paths = {kind: np.array(path) for kind, path in data["paths"].items()}
        record = record.reshape(data["frames"], -1)
        own_stages = data.get("own_stages")
        return cls(
            record,
            paths,
            None if data["release"] is None else np.array(data["release"]),
            data["grasp_height"],
            data.get("release_speed", 0.0),
            data.get("release_tilt", 0.0),
            None if own_stages is None else tuple(own_stages),
            data.get("contact_forces", {}),
        )
