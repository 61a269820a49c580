"""The kinematics and the mounting of a cell, as its robot description updates them."""

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.description import apply_robot_description
from robogate_ros.domain.robot.mounting import UnsupportedMounting
from robogate_ros.recordings.decoding.external_axes import ExternalAxisReader


class CellGeometry:
    """Starts from `profile`, and follows the cell's `robot_description`.

    Attributes:
        profile: The profile, with the kinematics and mounting of the last valid description.
        description: The last URDF received, or None.
        description_error: Why that URDF does not fit the profile, or "".
        axis_reader: Follows the external axes, or None if there is none.
    """

    def __init__(self, profile: Profile) -> None:
        self.description: str | None = None
        self.description_error = self._mounting_error = ""
        self._set_profile(profile)

    @property
    def mounting_fault(self) -> str:
        """Why the tilt or the position of the base is unknown, which voids a trial, or ""."""
        return self._mounting_error or (self.axis_reader.fault if self.axis_reader else "")

    def apply_description(self, urdf_text: str) -> None:
        """Apply `urdf_text`, a message on `robot_description`, or record why it is rejected."""
        if urdf_text == self.description:
            return
        self.description = urdf_text
        self.description_error = self._mounting_error = ""
        try:
            self._set_profile(apply_robot_description(self.profile, urdf_text))
        except UnsupportedMounting as error:
            self._mounting_error = str(error)
        except BadInput as error:
            self.description_error = str(error)

    def _set_profile(self, profile: Profile) -> None:
        self.profile = profile
        self.axis_reader = ExternalAxisReader(profile) if profile.mounting.axes else None
