"""The result of one preflight check."""

from dataclasses import dataclass
from typing import Literal

FindingLevel = Literal["ok", "warning", "fault"]  # A fault would invalidate or prevent trials.


@dataclass(frozen=True)
class PreflightFinding:
    """One observation, with its fix unless the level is "ok"."""

    level: FindingLevel
    check: str  # topics, types, qos, publishers, names, rates, gaps, clocks, wrench, ...
    text: str
    fix: str = ""
