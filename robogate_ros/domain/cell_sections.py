"""The spec's `cycle` and `success_detector` sections: what the cell reports about a trial."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, ValidationInfo, field_validator

from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.documents import ConfigSection, resolve_document_path
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.task_definition import TaskDefinition
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES

MAX_DETECTOR_TIMEOUT_S = 600.0


class CycleSection(BooleanSignal):
    """A signal that is true while a trial or a production cycle runs.

    Attributes:
        timeout: The seconds after which a signal that is still true is stuck.
    """

    timeout: float | None = Field(None, gt=0, le=86_400)


class TopicDetectorSection(BooleanSignal):
    """A signal that reports each cycle's success.

    Attributes:
        timeout: The seconds after the end of a cycle within which the signal may still report it.
        mode: "level" for a state, and "event" for exactly one message a cycle.
        failure_mode: That of a failure for which the scorer has none.
    """

    timeout: float = Field(2.0, ge=0, le=MAX_DETECTOR_TIMEOUT_S)
    mode: Literal["level", "event"] = "level"
    failure_mode: str | None = None

    def validate_failure_mode(self, task: TaskDefinition) -> None:
        """Raise `BadInput` unless `failure_mode` is valid for `task`, and no safety violation."""
        valid_modes = [
            mode for mode in task.valid_failure_modes if mode not in SAFETY_FAILURE_MODES
        ]
        if self.failure_mode is not None and self.failure_mode not in valid_modes:
            error = build_unknown_name_error("failure mode", self.failure_mode, valid_modes)
            raise BadInput(f"success_detector.failure_mode: {error}")

    def validate_independence(self, cycle: CycleSection | None) -> None:
        """Raise `BadInput` if this is the signal of `cycle`, which turns true in every cycle."""
        if cycle is not None and _get_signal_key(cycle) == _get_signal_key(self):
            raise BadInput(
                f"success_detector and cycle read the same signal on {self.topic}, so every cycle "
                "would be a success; name the `topic`, `field` or `values` of the cell's result"
            )


def _get_signal_key(signal: BooleanSignal) -> tuple[object, ...]:
    """Return what identifies `signal`, apart from its polarity."""
    field_path = signal.field_path or ("data",)
    return signal.topic.lstrip("/"), field_path, set(signal.values or ()), signal.threshold


class ObjectDetectorSection(ConfigSection):
    """The user's own `SuccessDetector`.

    Attributes:
        object: `file.py:Name` or `package.module:Name`.
        directory: The absolute directory against which `object` is resolved.
        timeout: The seconds that it may take for one episode.
    """

    object: str
    directory: str = Field(".", validate_default=True)
    timeout: float = Field(10.0, gt=0, le=MAX_DETECTOR_TIMEOUT_S)

    @field_validator("object")
    @classmethod
    def _validate_reference(cls, reference: str) -> str:
        module_name, _, attribute_name = reference.rpartition(":")
        if not module_name or not attribute_name.isidentifier():
            raise ValueError(
                f"should be file.py:Name or package.module:Name, got {reference!r:.80}"
            )
        return reference

    @field_validator("directory")
    @classmethod
    def _resolve_directory(cls, directory: str, info: ValidationInfo) -> str:
        return resolve_document_path(directory, info)


def _get_detector_tag(data: Any) -> str:
    has_object = "object" in data if isinstance(data, Mapping) else hasattr(data, "object")
    return "<object>" if has_object else "<topic>"


DetectorSection = Annotated[
    Annotated[TopicDetectorSection, Tag("<topic>")]
    | Annotated[ObjectDetectorSection, Tag("<object>")],
    Discriminator(_get_detector_tag),
]
