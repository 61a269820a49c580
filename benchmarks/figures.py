"""Puts a benchmark's figures, with its method, into docs/performance.md."""

import inspect
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

PERFORMANCE_PAGE = Path(
    os.environ.get("ROBOGATE_FIGURES", Path(__file__).parents[1] / "docs/performance.md")
)


@dataclass(frozen=True)
class BenchmarkFigure:
    name: str
    measured: str
    target: str = ""
    met: bool | None = None  # None where there is no target
    baseline: str = ""  # measured in the same run


def publish_figures(topic: str, figures: Sequence[BenchmarkFigure]) -> None:
    """Print the table, and replace the section of the page that is headed `topic`."""
    status_labels = {True: "met", False: "**missed**", None: ""}
    rows = [
        f"| {figure.name} | {figure.measured} | {figure.baseline} | {figure.target} "
        f"| {status_labels[None if figure.met is None else bool(figure.met)]} |"
        for figure in figures
    ]
    table = "\n".join(
        ["| Figure | Measured | Baseline | Target | |", "|---|---|---|---|---|", *rows]
    )
    print(table)
    method = inspect.cleandoc(sys.modules["__main__"].__doc__ or "")
    section = f"## {topic}\n\n`python -m benchmarks.{topic}`\n\n{method}\n\n{table}\n\n"
    with FileLock(PERFORMANCE_PAGE.with_name(".performance.lock")):
        intro, *sections = re.split(r"^(?=## )", PERFORMANCE_PAGE.read_text(), flags=re.MULTILINE)
        other_sections = [
            text.rstrip() + "\n\n" for text in sections if not text.startswith(f"## {topic}\n")
        ]
        PERFORMANCE_PAGE.write_text(
            (intro.rstrip() + "\n\n" + "".join(sorted([*other_sections, section]))).rstrip() + "\n"
        )
