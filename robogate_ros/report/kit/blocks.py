"""The content blocks of a page. Every string is plain text, which the template escapes.

templates/blocks.html selects the markup of a block or a cell by its class name.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from robogate_ros.domain.units import PERCENT_PER_UNIT
from robogate_ros.report.kit.chart import Chart

# A status style. Each has an icon as well as a colour.
Tone = Literal["good", "bad", "warn", "plain"]


@dataclass(frozen=True)
class BadgeCell:
    """A table cell with a status."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class BarCell:
    """A table cell with a bar that is filled to `fraction`, from 0 to 1, beside its text."""

    fraction: float
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class IntervalCell:
    """A table cell with an estimate, its interval and a required `limit`, on the scale `span`."""

    estimate: float | None
    low: float
    high: float
    text: str
    span: tuple[float, float] = (0.0, 1.0)
    limit: float | None = None

    def to_percent(self, value: float) -> float:
        """Return the position of `value` along `span`, clipped to [0, 100]."""
        start, end = self.span
        fraction = (value - start) / ((end - start) or 1.0)
        return round(PERCENT_PER_UNIT * min(max(fraction, 0.0), 1.0), 1)


TableCell = str | int | BadgeCell | BarCell | IntervalCell


@dataclass(frozen=True)
class TableBlock:
    """A table whose first column holds row headers. On a phone, rows of 3+ cells become cards."""

    headers: Sequence[str]
    rows: Sequence[Sequence[TableCell]]
    title: str = ""


@dataclass(frozen=True)
class Paragraph:
    """Body text."""

    text: str


@dataclass(frozen=True)
class Note:
    """A highlighted statement."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class BulletList:
    """An unordered list."""

    items: Sequence[str]
    title: str = ""


@dataclass(frozen=True)
class DefinitionList:
    """Names with their values."""

    pairs: Sequence[tuple[str, str]]
    title: str = ""


@dataclass(frozen=True)
class CodeBlock:
    """Preformatted text."""

    text: str
    title: str = ""


@dataclass(frozen=True)
class Figure:
    """Vertically stacked charts with one legend. Adjacent figures share a row on a wide screen."""

    title: str
    charts: Sequence[Chart]
    caption: str = ""


@dataclass(frozen=True)
class SignatureBlock:
    """A signature line for each role."""

    roles: Sequence[str] = ("Prepared", "Approved")


@dataclass(frozen=True)
class ColumnLayout:
    """Two columns of blocks, side by side on a wide screen."""

    left: Sequence[PageBlock]
    right: Sequence[PageBlock]


PageBlock = (
    ColumnLayout
    | TableBlock
    | Paragraph
    | Note
    | BulletList
    | DefinitionList
    | CodeBlock
    | Figure
    | SignatureBlock
)


@dataclass(frozen=True)
class PageSection:
    """Blocks under a heading. A section without blocks is omitted."""

    title: str
    blocks: Sequence[PageBlock]


@dataclass(frozen=True)
class MetricTile:
    """One key figure on a page's first screen."""

    label: str
    value: str
    detail: str = ""
