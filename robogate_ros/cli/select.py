"""`robogate select`: certify one of several checkpoints."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from robogate_ros.campaign.go_files import REPORT_FILENAME
from robogate_ros.campaign.selection.opening import MAX_CHECKPOINTS
from robogate_ros.campaign.selection.result import count_certify_trials
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.campaign.selection_directory import is_selection_directory
from robogate_ros.cli.campaign_options import retry_reason_option
from robogate_ros.cli.driver_options import DriverOptions, add_driver_options
from robogate_ros.cli.output import create_progress_bar, json_option, show_busy_indicator
from robogate_ros.cli.ros_command import RosCommand
from robogate_ros.cli.selection_output import print_selection_result, write_selection_pages
from robogate_ros.domain.checkpoint_specs import (
    build_checkpoint_names,
    build_checkpoint_specs,
    expand_checkpoint_patterns,
)
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec

_SPEC_SUFFIXES = (".yaml", ".yml")


@click.command("select", cls=RosCommand)
@click.argument("paths", metavar="SPEC...", nargs=-1, required=True, type=Path)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The directory for report.html and a campaign for each checkpoint.",
)
@click.option(
    "--checkpoints",
    "patterns",
    metavar="GLOB",
    multiple=True,
    help="Files or directories of weights, each a checkpoint of the one SPEC's policy.",
)
@click.option(
    "--budget",
    type=click.IntRange(1),
    help="Trials of all checkpoints together.  [default: gate.max_trials]",
)
@click.option("--seed", type=click.IntRange(0), help="Repeats a selection. Random unless given.")
@click.option(
    "--guide",
    "guides",
    metavar="DIR",
    multiple=True,
    type=Path,
    help="A prior: a simulated selection, or a simulated campaign for each checkpoint.",
)
@click.option("--ranking", type=Path, help="A prior: the output of `robogate rank`.")
@click.option(
    "--switch-cost",
    metavar="TRIALS",
    type=click.FloatRange(0),
    default=0.0,
    help="The time to load a checkpoint, divided by the time of a trial.",
)
@retry_reason_option
@add_driver_options
@json_option
def command(
    paths: tuple[Path, ...],
    out: Path,
    patterns: tuple[str, ...],
    budget: int | None,
    seed: int | None,
    guides: tuple[Path, ...],
    ranking: Path | None,
    switch_cost: float,
    retry_reason: str,
    driver_options: DriverOptions,
    as_json: bool,
) -> None:
    """Certify one of several checkpoints, under one error rate. Run it again to resume.

    Give a SPEC for each checkpoint, or one SPEC and --checkpoints. Exits with 0 if one is
    certified, 3 if all are eliminated, and 4 for undecided.
    """
    specs = _load_checkpoint_specs(paths, patterns) if patterns else _load_specs(paths)
    if not driver_options.switch and not any(spec.hooks for spec in specs):
        specs = _rename_duplicate_policies(specs, paths)  # A hook would not know those names.
    hooks = driver_options.build_hooks(specs, out)
    open_selection = partial(
        Selection.open,
        specs=specs,
        budget=budget,
        seed=seed,
        sim=guides or None,
        ranking=ranking,
        switch_cost=switch_cost,
        repeatable=hooks is None,
        retry_reason=retry_reason,
    )
    if hooks:
        with show_busy_indicator("Hashing the checkpoints"):
            selection = open_selection(out)
        with selection:
            driver_options.run_at_cell(selection, specs, out)
    else:
        if patterns:
            _require_local_weights(specs[0])
        selection = _run_in_simulation(open_selection, out, driver_options)
    write_selection_pages(selection, out / REPORT_FILENAME)
    result = selection.result()
    print_selection_result(result, as_json)
    click.echo(f"Report: {out / REPORT_FILENAME}", err=True)
    sys.exit(result.exit_code)


def _load_specs(paths: Sequence[Path]) -> list[Spec]:
    _check_checkpoint_count(len(paths))
    specs = []
    for path in paths:
        try:
            specs.append(Spec.load(path))
        except BadInput as error:
            if path.suffix.lower() in _SPEC_SUFFIXES:
                raise
            raise BadInput(
                f"{error}. Each argument should be a spec; give weights as --checkpoints GLOB"
            ) from None
    return specs


def _load_checkpoint_specs(paths: Sequence[Path], patterns: Sequence[str]) -> list[Spec]:
    """A shell expands an unquoted pattern, and all matches but the first are then in `paths`."""
    spec_paths = [path for path in paths if path.suffix.lower() in _SPEC_SUFFIXES] or paths[:1]
    if len(spec_paths) > 1:
        raise BadInput(
            f"--checkpoints takes one spec, got {', '.join(map(str, spec_paths)):.200}. Give a "
            "spec for each checkpoint without it, or put the pattern in quotes"
        )
    expanded_paths = [str(path) for path in paths if path != spec_paths[0]]
    checkpoint_paths = expand_checkpoint_patterns([*patterns, *expanded_paths])
    _check_checkpoint_count(len(checkpoint_paths))
    return build_checkpoint_specs(Spec.load(spec_paths[0]), spec_paths[0].parent, checkpoint_paths)


def _check_checkpoint_count(count: int) -> None:
    if count > MAX_CHECKPOINTS:
        raise BadInput(f"a selection takes at most {MAX_CHECKPOINTS} checkpoints, got {count:,}")


def _rename_duplicate_policies(specs: list[Spec], paths: Sequence[Path]) -> list[Spec]:
    """Name `specs` after their `paths` if two policies have one name, such as `clone`."""
    if max(Counter(spec.policy.name for spec in specs).values()) == 1:
        return specs
    if len({path.resolve() for path in paths}) < len(paths):
        raise BadInput(f"a spec is given twice in {', '.join(map(str, paths)):.200}")
    return [
        spec.model_copy(update={"policy": spec.policy.model_copy(update={"name": name})})
        for spec, name in zip(specs, build_checkpoint_names(paths), strict=True)
    ]


def _require_local_weights(spec: Spec) -> None:
    if spec.policy.kind not in ("clone", "python"):
        raise BadInput(
            "the simulator loads --checkpoints into a policy of kind clone or python, got "
            f"{spec.policy.kind or 'none'}. Give a spec for each policy server, or add --switch "
            "COMMAND or `hooks.load_policy` to load them at a cell"
        )


def _run_in_simulation(
    open_selection: Callable[[Path | None], Selection], out: Path, options: DriverOptions
) -> Selection:
    from sim_bridge.executors.switching import open_switching_executors
    from sim_bridge.runner import run_experiment

    with ExitStack() as stack:
        # A new selection is checked in memory, and stored only once every checkpoint has loaded.
        is_new = not is_selection_directory(out)
        with show_busy_indicator("Hashing the checkpoints"):
            selection = stack.enter_context(open_selection(None if is_new else out))
        if selection.finished and not is_new:
            return selection
        specs = [campaign.spec for campaign in selection.campaigns]
        with show_busy_indicator("Starting the workers"):
            executors = stack.enter_context(
                open_switching_executors(specs, options.workers, options.scheduler)
            )
        with create_progress_bar() as bar:
            pairs = list(zip(specs, executors, strict=True)) if is_new else []
            for spec, executor in bar.track(pairs, description="Loading the checkpoints"):
                try:
                    executor.load_policy()
                except BadInput as error:
                    raise BadInput(f"checkpoint {spec.policy.name}: {error}") from None
        if is_new:
            selection = stack.enter_context(open_selection(out))
            if ignored_names := ", ".join(executors[0].validate_spec(specs[0])):
                click.echo(f"These have no effect in the simulator: {ignored_names}.", err=True)
        with create_progress_bar() as bar:
            trial_count = count_certify_trials(selection.campaigns)
            task = bar.add_task("Trials, at most", total=selection.budget, completed=trial_count)
            run_experiment(selection, executors, lambda _: bar.advance(task))
    return selection
