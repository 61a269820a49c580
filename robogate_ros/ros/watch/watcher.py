"""The Python interface of `robogate watch`. It needs no rclpy."""

from pathlib import Path

from robogate_ros.domain.spec import Spec
from robogate_ros.gate.drift import DEFAULT_MEAN_RUN_LENGTH
from robogate_ros.monitoring.deployment_monitor import DeploymentMonitor


class Watcher(DeploymentMonitor):
    """A deployment monitor with the options and the defaults of the command.

    Args:
        campaign_folder: The directory of the campaign that certified the policy.
        out: The watcher's directory. The default is `watch`, or with `sim` `rehearsal`, in the
            campaign's directory.
        spec: The campaign's spec with this cell's policy paths and topics, if they differ.
        sim: Whether the cell is simulated, so that simulated evidence is sufficient.
        mean_run: The minimum mean number of cycles between false alarms.
        recordings_bytes: The disk space for the recordings around alarms. 0 records nothing.
    """

    def __init__(
        self,
        campaign_folder: str | Path,
        out: str | Path | None = None,
        *,
        spec: Spec | None = None,
        sim: bool = False,
        mean_run: float = DEFAULT_MEAN_RUN_LENGTH,
        recordings_bytes: int = 0,
    ) -> None:
        super().__init__(
            Path(campaign_folder),
            Path(out) if out else None,
            cell_spec=spec,
            is_simulated=sim,
            mean_run_length=mean_run,
            max_recording_bytes=recordings_bytes,
        )
