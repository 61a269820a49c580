"""A command that `ros2 run` and `ros2 launch` can start."""

import click


class RosCommand(click.Command):
    """Passes the arguments from `--ros-args` on to the callback, unparsed, as `ros_args`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the part of `args` before `--ros-args` into `ctx`."""
        split_index = args.index("--ros-args") if "--ros-args" in args else len(args)
        remaining_args = super().parse_args(ctx, args[:split_index])
        ctx.params["ros_args"] = args[split_index:]
        return remaining_args
