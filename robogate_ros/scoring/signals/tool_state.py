"""The motion of the tool and the load on it at one time step."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from robogate_ros.domain.units import GRAVITY

Point = tuple[float, float, float]
MIN_TRAVEL_SPEED = 0.05  # m/s, horizontal


class ToolState(NamedTuple):
    """One time step, in the base frame. NaN means unknown.

    The fields are plain floats, which Python iterates faster than array elements.
    """

    t: float  # s since the first joint stamp
    x: float  # position of the tool point, m
    y: float
    z: float
    gripper_signal: float  # the sample of `Signals.gripper`; only a GripperModel interprets it
    vx: float = 0.0  # velocity, m/s
    vy: float = 0.0
    vz: float = 0.0
    fx: float = np.nan  # force on the tool from the object and from contact, N
    fy: float = np.nan
    fz: float = np.nan
    gx: float = 0.0  # specific force on a held object (gravity minus acceleration), N/kg
    gy: float = 0.0
    gz: float = -GRAVITY
    cx: float = np.nan  # commanded position, m; the measured one where there is no command
    cy: float = np.nan
    cz: float = np.nan
    tx: float = np.nan  # torque about the tool point, N m
    ty: float = np.nan
    tool_tx: float = np.nan  # the same torque in the tool frame: about its x, y and z axes
    pivot_torque: float = np.nan
    tool_tz: float = np.nan
    tracking_error: float = np.nan  # distance from the commanded to the measured position, m
    # Load margins of the gripper, assuming that it holds the object:
    load_margin: float = np.nan  # of the carried load; the tracker sets it during a grasp
    unit_load_margin: float = np.nan  # of 1 kg under the specific force
    wrench_load_margin: float = np.nan  # of the measured wrench, contact included
    speed_scaling: float = 1.0  # fraction of the commanded speed
    yx: float = 0.0  # the tool's y axis
    yy: float = -1.0
    yz: float = 0.0
    zx: float = 0.0  # the tool's z axis, the approach direction
    zy: float = 0.0
    zz: float = -1.0

    @property
    def position(self) -> Point:
        """The tool point, m."""
        return self[1:4]

    @property
    def force(self) -> Point:
        """The force on the tool, N."""
        return self.fx, self.fy, self.fz

    @property
    def specific_force(self) -> Point:
        """Gravity minus the acceleration, N/kg."""
        return self.gx, self.gy, self.gz

    @property
    def tool_torque(self) -> Point:
        """The torque on the tool in the tool frame, N m."""
        return self.tool_tx, self.pivot_torque, self.tool_tz

    @property
    def axes(self) -> tuple[Point, Point, Point]:
        """The tool's x, y and z axes."""
        yx, yy, yz, zx, zy, zz = self[-6:]
        return (yy * zz - yz * zy, yz * zx - yx * zz, yx * zy - yy * zx), (yx, yy, yz), (zx, zy, zz)

    @property
    def speed(self) -> float:
        """The speed of the tool point, m/s."""
        return math.hypot(self.vx, self.vy, self.vz)

    @property
    def is_travelling(self) -> bool:
        """Whether the tool moves horizontally, and faster than it descends."""
        return math.hypot(self.vx, self.vy) > max(MIN_TRAVEL_SPEED, -self.vz)

    def compute_tilt(self, initial_state: "ToolState") -> float:
        """Return the tilt in rad of a held object that was upright at `initial_state`."""
        axis_pairs = zip(self.axes, initial_state.axes, strict=True)
        cosine = sum(axis[2] * initial_axis[2] for axis, initial_axis in axis_pairs)
        return math.acos(max(-1.0, min(1.0, cosine)))


def parse_states(table: np.ndarray) -> list[ToolState]:
    """Return the rows of `table` (N, fields of ToolState) as tool states."""
    return list(map(_build_state, table.tolist()))


def replace_load_margin(state: ToolState, load_margin: float) -> ToolState:
    """Return `state` with `load_margin`, at a third of the cost of `_replace`."""
    values = list(state)
    values[LOAD_MARGIN] = load_margin
    return _build_state(values)


def get_columns(first_field: str, count: int = 3) -> slice:
    """Return the `count` columns from `first_field` on, in an array whose rows are tool states."""
    start = ToolState._fields.index(first_field)
    return slice(start, start + count)


_build_state = partial(tuple.__new__, ToolState)  # ToolState._make, without its Python-level call
POSITION, FORCE = get_columns("x"), get_columns("fx")
SPECIFIC_FORCE, COMMAND = get_columns("gx"), get_columns("cx")
TOOL_TORQUE = get_columns("tool_tx")
TIME, GRIPPER_SIGNAL = map(ToolState._fields.index, ("t", "gripper_signal"))
LOAD_MARGIN = ToolState._fields.index("load_margin")
# A motionless tool at the origin, with no wrench. Also the final state of a trial without samples.
DEFAULT_STATE = ToolState(0, 0, 0, 0, 0)
