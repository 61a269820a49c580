"""`robogate fit`: the risk model and its findings, for trials that were run elsewhere."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from robogate_ros.cli.output import (
    console,
    create_progress_bar,
    format_json,
    json_option,
    print_json,
)
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.offline.table_fit import fit_trial_table
from robogate_ros.recordings.trial_table import read_trials
from robogate_ros.report.fit_page import write_fit_report
from robogate_ros.system.file_types import FIT_RESULT, MODEL, PAGE
from robogate_ros.system.owned_files import check_output_directory, write_own_file

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT_TYPES = {"fit.html": PAGE, "fit.json": FIT_RESULT, "model.json": MODEL}


@click.command()
@click.argument("table_path", metavar="TABLE", type=_EXISTING_FILE)
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Directory for fit.html, fit.json and model.json.  [default: TABLE's name with -fit]",
)
@click.option(
    "--spec",
    "spec_path",
    type=_EXISTING_FILE,
    help="Take the conditions, ranges and requirement from a spec.",
)
@click.option("--outcome", metavar="COLUMN", help="The column that says success or failure.")
@click.option("--condition", "conditions", multiple=True, metavar="COLUMN", help="Use only these.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Not a condition.")
@click.option("--failure-mode", metavar="COLUMN", help="The column that says how a trial failed.")
@click.option("--group", metavar="COLUMN", help="Trials that share this are held out together.")
@click.option(
    "--folds",
    "fold_count",
    default=5,
    show_default=True,
    type=click.IntRange(0, 100),
    help="Folds of cross-validation. 0 skips it.",
)
@click.option(
    "--success-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="What the suggested range must reach.  [default: the spec's, or 0.92]",
)
@click.option("--solve-for", metavar="CONDITION", help="Write the boundary for this condition.")
@json_option
def command(
    table_path: Path,
    output_directory: Path | None,
    spec_path: Path | None,
    fold_count: int,
    success_rate: float | None,
    solve_for: str | None,
    as_json: bool,
    **column_options: Any,
) -> None:
    """Fit a risk model to a table of trials: CSV, JSON or JSON Lines."""
    output_directory = output_directory or Path(f"{table_path.stem}-fit")
    page_path, json_path, model_path = (output_directory / name for name in _OUTPUT_TYPES)
    if table_path.resolve() in (json_path.resolve(), model_path.resolve()):
        raise BadInput(f"{table_path} would be overwritten; give another directory with --out")
    check_output_directory(output_directory, _OUTPUT_TYPES)
    with create_progress_bar() as bar:
        task = bar.add_task("Reading the table", total=2)
        spec = Spec.load(spec_path) if spec_path else None
        table = read_trials(table_path, spec, **column_options)
        bar.update(task, advance=1, description="Fitting")
        fit = fit_trial_table(
            table,
            fold_count=fold_count,
            required_rate=success_rate,
            solve_for=solve_for,
            track_progress=partial(bar.track, description="Validating"),
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    fit.model.save(model_path)
    write_own_file(json_path, format_json(fit.to_dict()), FIT_RESULT)
    write_fit_report(page_path, table_path.name, fit.model, fit.findings, fit.validation)
    if as_json:
        print_json(fit.to_dict())
    else:
        console.print(fit.format_summary(), soft_wrap=True)
        console.print(f"Wrote {page_path}, {json_path} and {model_path}.", soft_wrap=True)
