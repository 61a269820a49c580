"""The options and the terminal output of a result that has a page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import rich.table

from robogate_ros.cli.output import console, json_option, print_json
from robogate_ros.report.kit.blocks import TableBlock
from robogate_ros.report.kit.page import Page


def add_page_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --out and --json to `command`, which receives them as `out` and `as_json`."""
    out_option = click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="A directory for the result as JSON and as a page.",
    )
    return out_option(json_option(command))


def print_page_result(result: object, page: Page, page_path: Path | None, as_json: bool) -> None:
    """Print a result.

    Args:
        result: The data to serialize as JSON.
        page: The page that presents it.
        page_path: The file to which the page was written, if any.
        as_json: Whether to print the JSON in place of the page's headline and tables.
    """
    if as_json:
        print_json(result)
        return
    _print_page(page)
    if page_path:
        console.print(f"\nPage: {page_path}", soft_wrap=True)


def _print_page(page: Page) -> None:
    console.print(page.headline, style="bold", end="  ")
    console.print(page.answer)
    for tile in page.tiles:
        console.print(f"{tile.label}: {tile.value}" + (f" ({tile.detail})" if tile.detail else ""))
    for section in page.sections:
        for block in section.blocks:
            if isinstance(block, TableBlock):
                table = rich.table.Table(*block.headers, box=None, pad_edge=False)
                for row in block.rows:
                    table.add_row(*(str(getattr(cell, "text", cell)) for cell in row))
                console.print("", table)
