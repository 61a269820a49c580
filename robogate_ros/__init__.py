"""Go/no-go validation of manipulation policies, in as few hardware trials as possible."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robogate_ros.version import __version__ as __version__

if TYPE_CHECKING:
    from robogate_ros.campaign.campaign import Campaign
    from robogate_ros.campaign.comparison import Comparison
    from robogate_ros.campaign.selection.selection import Selection
    from robogate_ros.domain.errors import BadInput, Paused, Refused
    from robogate_ros.domain.spec import Spec
    from robogate_ros.risk.model import RiskModel

__all__ = [
    "BadInput",
    "Campaign",
    "Comparison",
    "Paused",
    "Refused",
    "RiskModel",
    "Selection",
    "Spec",
]

# Imported on first use, so that the command line starts without NumPy.
_DEFINING_MODULES = {
    "BadInput": "domain.errors",
    "Campaign": "campaign.campaign",
    "Comparison": "campaign.comparison",
    "Paused": "domain.errors",
    "Refused": "domain.errors",
    "RiskModel": "risk.model",
    "Selection": "campaign.selection.selection",
    "Spec": "domain.spec",
}


def __getattr__(name: str) -> Any:
    if name == "offline":
        return import_module("robogate_ros.offline")
    if name in _DEFINING_MODULES:
        return getattr(import_module(f"robogate_ros.{_DEFINING_MODULES[name]}"), name)
    raise AttributeError(f"module 'robogate_ros' has no attribute {name!r}")
