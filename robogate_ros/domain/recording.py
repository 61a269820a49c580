"""The spec's `recording` section."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from robogate_ros.domain.documents import ConfigSection, wrap_single_string

MAX_RECORDED_TOPICS = 32


def _remove_duplicates(topics: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(topics))


class RecordingSection(ConfigSection):
    """Further topics to keep with each trial. A camera's images are kept as a clip."""

    topics: Annotated[
        tuple[Annotated[str, Field(min_length=1)], ...],
        Field(max_length=MAX_RECORDED_TOPICS),
        BeforeValidator(wrap_single_string),
        AfterValidator(_remove_duplicates),
    ] = ()
