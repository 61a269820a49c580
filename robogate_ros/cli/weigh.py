"""The prompts and the output of `robogate doctor --weigh`."""

from collections.abc import Callable
from pathlib import Path

import click

from robogate_ros.cli.output import console, print_json
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.profile_writer import write_wrench_section
from robogate_ros.domain.signals import Signals
from robogate_ros.live.weighing import collect_readings
from robogate_ros.recordings.preflight.wrench_convention import calibrate_with_convention


def run_weighing(
    collect_signals: Callable[[], Signals],
    profile: Profile,
    mass_kg: float,
    robot: str,
    output_path: Path,
    as_json: bool,
) -> None:
    """Guide the operator through the poses, and write and print the calibration.

    Args:
        collect_signals: Samples the cell's signals at the current pose.
        profile: The robot's current profile, with the cell's robot description applied.
        mass_kg: The known mass.
        robot: The name or path of `profile`, which a new profile extends.
        output_path: The profile to write.
        as_json: Print JSON in place of text.
    """

    def measure_pose(instruction: str) -> Signals:
        prompt = f"{instruction}. Let go, then press Enter"
        click.prompt(prompt, default="", show_default=False, err=True)
        return collect_signals()

    click.echo("Do not zero the sensor, restart the program or set a payload meanwhile.", err=True)
    readings = collect_readings(
        profile, measure_pose, lambda reason: click.echo(f"Again: {reason}.", err=True)
    )
    calibration, convention = calibrate_with_convention(profile, readings, mass_kg)
    convention_keys = {"convention": convention} if convention else {}
    write_wrench_section(output_path, robot, calibration.to_profile_keys() | convention_keys)
    if as_json:
        print_json({"profile": output_path, **vars(calibration), **convention_keys})
        return
    convention_text = f"Convention: {convention}. " if convention else ""
    direction = "environment on tool" if calibration.sign == 1 else "tool on environment"
    console.print(
        f"The sensor read {calibration.weighed:.3f} kg for {mass_kg:g} kg, with "
        f"{calibration.residual:.2f} N unexplained.\n"
        f"Sign: {calibration.sign} ({direction}), along the {calibration.axes}'s axes. "
        f"{convention_text}Payload not compensated: {calibration.payload:.3f} kg.\n"
        f"Written to {output_path}."
    )
    if output_path != Path(robot):
        console.print(f"Put `robot: {output_path.resolve()}` in your spec.")
