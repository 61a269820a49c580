"""`robogate sweep`: success against speed in the simulator."""

from pathlib import Path

import click

from robogate_ros.cli.output import create_progress_bar, format_json
from robogate_ros.cli.page_output import add_page_options, print_page_result
from robogate_ros.cli.simulator_options import add_executor_options, start_executor
from robogate_ros.domain.spec import Spec
from robogate_ros.system.file_types import PAGE, SWEEP_RESULT
from robogate_ros.system.owned_files import check_output_directory, write_own_file
from sim_bridge.bullet.parameters import PARAMETER_RANGES
from sim_bridge.suites.pages import build_sweep_page
from sim_bridge.suites.sweep import (
    DEFAULT_SPEEDS,
    SpeedCurve,
    compare_speed_curves,
    measure_speed_curve,
)


@click.command()
@click.argument("spec_path", metavar="SPEC", type=click.Path(path_type=Path))
@click.option(
    "--speed",
    "speeds",
    type=click.FloatRange(*PARAMETER_RANGES["speed"]),
    multiple=True,
    default=DEFAULT_SPEEDS,
    show_default=True,
    help="A factor on the motion after the grasp. Repeat it for each speed.",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 100_000),
    default=50,
    show_default=True,
    help="At each speed, for each policy.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@add_page_options
@add_executor_options
def command(
    spec_path: Path,
    speeds: tuple[float, ...],
    trials: int,
    seed: int,
    out: Path | None,
    workers: int,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Measure success against speed for the spec's policy and the scripted expert.

    If the spec's policy is the expert, it is compared with its behaviour clone.
    """
    spec, ascending_speeds = Spec.load(spec_path), sorted(set(speeds))
    if out:
        check_output_directory(out, {"sweep.html": PAGE, "sweep.json": SWEEP_RESULT})

    def measure_curve(curve_spec: Spec) -> SpeedCurve:
        with (
            start_executor(curve_spec, workers, scheduler) as executor,
            create_progress_bar() as bar,
        ):
            task = bar.add_task(curve_spec.policy.name, total=trials * len(ascending_speeds))
            return measure_speed_curve(
                curve_spec, executor, ascending_speeds, trials, seed, lambda: bar.advance(task)
            )

    is_expert = spec.policy.kind == "scripted"
    policy_curve = measure_curve(spec.replace(policy="clone") if is_expert else spec)
    expert_curve = measure_curve(spec.replace(policy="scripted"))
    result = compare_speed_curves(ascending_speeds, seed, expert_curve, policy_curve)
    page, page_path = build_sweep_page(result), None
    if out:
        page_path = page.write(out / "sweep.html")
        write_own_file(out / "sweep.json", format_json(result), SWEEP_RESULT)
    print_page_result(result, page, page_path, as_json)
