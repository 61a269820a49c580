"""Gives a Python detector the images that the recorder process has spooled."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from robogate_ros.monitoring.detection.object_resolver import ImageLoader
from robogate_ros.monitoring.events import TrialEnded
from robogate_ros.recordings.video.spool import Spool
from robogate_ros.recordings.video.window import RecordingWindow


def get_spool_loader(spool: Spool | None, event: TrialEnded) -> ImageLoader:
    """Return the loader of the images in `spool`, if any, for the trial that `event` ends."""
    return partial(_read_images, spool, event.window) if spool and event.window else dict


def _read_images(spool: Spool, window: RecordingWindow) -> Mapping[str, Any]:
    # Imported in the detector's process only, because PyAV is optional and slow to import.
    from robogate_ros.recordings.video.images import read_spool_images

    return read_spool_images(spool, window)
