"""Extracting an arm's joints from a URDF."""

import math
from itertools import takewhile
from xml.etree import ElementTree

import numpy as np
from transforms3d.euler import mat2euler

from robogate_ros.domain.documents import validate_document
from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.robot.kinematics import build_transform
from robogate_ros.domain.robot.mounting import ExternalAxis, Mounting
from robogate_ros.domain.robot.placement import FramePlacement
from robogate_ros.domain.robot.sections import RevoluteJoint
from robogate_ros.domain.units import BYTES_PER_MB

MAX_URDF_BYTES = 10 * BYTES_PER_MB
_CONTINUOUS_RANGE_RAD = (-1000.0, 1000.0)  # assigned to a continuous joint
_DEFAULT_LIMIT = 1e6  # for a speed or torque limit that the URDF omits
_DEFAULT_LINK_MASS_KG = 1.0


class UrdfModel:
    """The links and joints of a URDF.

    Args:
        text: The XML document.
        source: The file or topic that prefixes an error message.

    Raises:
        BadInput: `text` is too large, is not XML, declares entities, or is an unexpanded xacro.
    """

    def __init__(self, text: str, source: str) -> None:
        self._source = source
        if len(text) > MAX_URDF_BYTES or "<!ENTITY" in text:
            raise BadInput(
                f"{source}: a URDF may have up to {MAX_URDF_BYTES // BYTES_PER_MB} MB, "
                "and no XML entities"
            )
        try:
            robot = ElementTree.fromstring(text.strip())
        except ElementTree.ParseError as error:
            raise BadInput(f"{source} is not XML: {error}") from None
        if any("xacro" in element.tag for element in robot.iter()):
            raise BadInput(
                f"{source} is a xacro file; expand it first with `xacro FILE > arm.urdf`"
            )
        self._joints_by_child = {
            _get_link_name(joint, "child"): joint for joint in robot.findall("joint")
        }
        self._mass_elements = {
            link.get("name"): link.find("inertial/mass") for link in robot.findall("link")
        }
        self.links = [str(name) for name in self._mass_elements]

    def extract_arm(
        self, base: str | None, flange: str
    ) -> tuple[str, list[RevoluteJoint], FramePlacement]:
        """Return the serial chain between two links, with fixed joints folded in.

        Each joint's frame is rotated so that its axis is z, which moves no point of the arm.
        Prismatic joints before the first revolute one are external axes, and are folded in at zero.

        Args:
            base: The first link, or None for the root of the tree.
            flange: The last link.

        Returns:
            The name of the base link, the joints, and the flange's pose in the last joint's frame.

        Raises:
            BadInput: The links are not connected by valid revolute, continuous and fixed joints.
        """
        link, elements = self._find_path(base, flange)
        joints: list[RevoluteJoint] = []
        offset = np.eye(4)  # relative to the last movable joint
        for element in elements:
            offset = offset @ self._parse_origin(element)
            if element.get("type") != "fixed" and (joints or element.get("type") != "prismatic"):
                alignment = self._compute_axis_alignment(element)
                joints.append(self._parse_joint(element, offset @ alignment))
                offset = alignment.T
        if not joints:
            raise BadInput(f"{self._source}: no joint moves between {link} and {flange}")
        return link, joints, FramePlacement(**_build_origin_keys(offset))

    def extract_mounting(self, base: str, flange: str) -> Mounting:
        """Return the tilt of `base` in the root link, and the external axes of the arm.

        Args:
            base: The base frame's link.
            flange: The arm's last link.

        Raises:
            BadInput: The links are not connected.
        """
        supports = self._find_path(None, base)[1]
        leading = takewhile(
            lambda element: element.get("type") in ("fixed", "prismatic"),
            self._find_path(base, flange)[1],
        )
        rotations, movable = [np.eye(3)], []  # of each link in the root link
        for element in [*supports, *leading]:
            rotations.append(rotations[-1] @ self._parse_origin(element)[:3, :3])
            if element.get("type") != "fixed":
                direction = rotations[-1] @ self._compute_axis_alignment(element)[:3, 2]
                movable.append((element, direction))
        root_to_base = rotations[len(supports)].T
        axes = tuple(
            ExternalAxis(
                element.get("name", ""),
                element.get("type", ""),
                root_to_base @ direction,
                element in supports,
            )
            for element, direction in movable
        )
        return Mounting(root_to_base[:, 2], axes)

    def _find_path(self, first: str | None, last: str) -> tuple[str, list[ElementTree.Element]]:
        """Return the first link, which is the root if `first` is None, and the joints to `last`."""
        for link in filter(None, (first, last)):
            if link not in self.links:
                error = build_unknown_name_error("link", link, self.links)
                raise BadInput(f"{self._source}: {error}")
        elements: list[ElementTree.Element] = []
        link, max_length = last, len(self._joints_by_child)  # A longer path is a cycle.
        while link != first and link in self._joints_by_child and len(elements) <= max_length:
            elements.append(self._joints_by_child[link])
            link = _get_link_name(elements[-1], "parent")
        if link != (first or link) or len(elements) > max_length:
            raise BadInput(f"{self._source}: no chain of joints leads from {first} to {last}")
        return link, elements[::-1]

    def _parse_origin(self, element: ElementTree.Element) -> np.ndarray:
        origin = element.find("origin")
        return build_transform(self._parse_floats(origin, "xyz"), self._parse_floats(origin, "rpy"))

    def _parse_joint(self, element: ElementTree.Element, pose: np.ndarray) -> RevoluteJoint:
        name, joint_type = element.get("name"), element.get("type")
        if joint_type not in ("revolute", "continuous"):
            raise BadInput(
                f"{self._source}: {name} is {joint_type}, and only revolute joints are supported; "
                "choose a base and a flange that exclude it"
            )
        limit = element.find("limit")
        mass = self._mass_elements.get(_get_link_name(element, "child"))
        bounds = [self._parse_floats(limit, key, "0")[0] for key in ("lower", "upper")]
        data = {
            "name": name,
            **_build_origin_keys(pose),
            "range": bounds if joint_type == "revolute" else _CONTINUOUS_RANGE_RAD,
            "speed": self._parse_floats(limit, "velocity", "0")[0] or _DEFAULT_LIMIT,
            "torque": self._parse_floats(limit, "effort", "0")[0] or _DEFAULT_LIMIT,
            "mass": self._parse_floats(mass, "value", "0")[0] or _DEFAULT_LINK_MASS_KG,
        }
        return validate_document(RevoluteJoint, data, f"{self._source}, joint {name}")

    def _compute_axis_alignment(self, element: ElementTree.Element) -> np.ndarray:
        """Return the 4x4 rotation that maps z onto the joint's axis."""
        x, y, z = self._parse_floats(element.find("axis"), "xyz", "1 0 0")
        if not (x or y or z):
            raise BadInput(f"{self._source}: the axis of {element.get('name')} is zero")
        return build_transform(rpy=(0, math.atan2(math.hypot(x, y), z), math.atan2(y, x)))

    def _parse_floats(
        self, element: ElementTree.Element | None, attribute: str, default: str = "0 0 0"
    ) -> list[float]:
        text = default if element is None else element.get(attribute, default)
        try:
            values = [float(token) for token in text.split()]
        except ValueError:
            values = []
        if len(values) != len(default.split()) or not np.isfinite(values).all():
            raise BadInput(f'{self._source}: {attribute}="{text}" should be like "{default}"')
        return values


def _get_link_name(joint: ElementTree.Element, tag: str) -> str:
    element = joint.find(tag)
    return "" if element is None else element.get("link", "")


def _build_origin_keys(pose: np.ndarray) -> dict:
    return {"xyz": pose[:3, 3].tolist(), "rpy": mat2euler(pose[:3, :3])}
