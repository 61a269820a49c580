"""A self-contained HTML page, with no script or network request, for screens and for print."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from robogate_ros.domain.errors import BadInput
from robogate_ros.report.kit.blocks import MetricTile, PageBlock, PageSection, Tone
from robogate_ros.system.control_characters import escape_control_characters
from robogate_ros.system.file_types import PAGE
from robogate_ros.system.owned_files import write_own_file


@dataclass(frozen=True)
class Page:
    """The content of one page. Everything but `sections` is on its first screen.

    Attributes:
        kind: The type of page, such as "validation report".
        subject: Its title.
        headline: The result, in a few words.
        answer: The sentence beside the headline.
        tone: The status style of both.
        tiles: Key figures.
        summary: The blocks below them.
        sections: The rest of the page.
    """

    kind: str
    subject: str
    headline: str
    answer: str
    tone: Tone = "plain"
    tiles: Sequence[MetricTile] = ()
    summary: Sequence[PageBlock] = ()
    sections: Sequence[PageSection] = ()

    def render_html(self) -> str:
        """Return the HTML document."""
        sections = [section for section in self.sections if section.blocks]
        return escape_control_characters(_load_template().render(page=self, sections=sections))

    def write(self, path: str | Path) -> Path:
        """Write the page to `path` atomically, create its directory, and return the path.

        Raises:
            BadInput: If the file cannot be written, or exists and is not one of our pages.
        """
        path = Path(path)
        try:
            write_own_file(path, self.render_html(), PAGE)
        except OSError as error:
            raise BadInput(f"cannot write the page {path}: {error.strerror or error}") from error
        return path


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("robogate_ros.report.kit"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["class_name"] = lambda value: type(value).__name__
    return environment.get_template("page.html")
