"""The state that a watcher stores across restarts."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from robogate_ros.domain.errors import BadInput

WATCH_DIRECTORY = "watch"  # the default, in the campaign's directory
# Separate, so that clearing a rehearsal never clears the real cell's withdrawal.
REHEARSAL_DIRECTORY = "rehearsal"
STATE_FILE = "state.json"  # where a watcher of store format 1 kept its state


class DeploymentState(BaseModel, extra="forbid"):
    """The state of one cell's watcher.

    Attributes:
        withdrawn: The reason for the withdrawal of GO until an operator clears it, or "".
        notice: In store format 1, the name of that withdrawal's file in the campaign's directory.
        cycles: The number of cycles so far.
        failures: The number of failed cycles.
        voids: The number of cycles that could not be scored.
        withdrawals: The number of withdrawals so far.
        progress: Each detector's level as a fraction of its threshold, by detector name.
        warnings: The text of each active warning, by detector name.
        marked_regions: The named regions that the cell has published on `mark`.
    """

    withdrawn: str = ""
    notice: str = Field("", pattern=r"^(\w+\.txt)?$")
    cycles: int = 0
    failures: int = 0
    voids: int = 0
    withdrawals: int = 0
    progress: dict[str, float] = Field(default_factory=dict)
    warnings: dict[str, str] = Field(default_factory=dict)
    marked_regions: list[str] = Field(default_factory=list)

    @classmethod
    def read_from(cls, directory: Path) -> DeploymentState:
        """Return the state in the STATE_FILE of `directory`, or the initial state if there is none.

        Raises:
            BadInput: The file is damaged.
        """
        path = directory / STATE_FILE
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise BadInput(
                f"{path} is damaged, and may have held a withdrawal: check the cell, then delete it"
            ) from None
