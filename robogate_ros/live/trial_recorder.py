"""Saves the recording and the clips of each live trial beside its campaign."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.live.blinding import redact_directories
from robogate_ros.monitoring.events import TrialEnded
from robogate_ros.recordings.archive import write_clips, write_messages
from robogate_ros.recordings.file_names import RECORDINGS_DIRECTORY, format_trial_name
from robogate_ros.recordings.retention import enforce_shared_quota, get_trial_priority
from robogate_ros.recordings.video.spool import Spool
from robogate_ros.recordings.video.window import RecordingWindow, measure_window


class TrialRecorder:
    """Writes recordings, and deletes old ones by the state of their trials. No method raises.

    Args:
        experiment: Gives the campaign of each trial.
        max_bytes: Disk space for recordings, which the campaigns share. 0 saves nothing.
        spool: The source of the clips and of further topics, if the spec names any.

    Attributes:
        error: What was wrong with the last trial's recording, or "". The trial counts regardless.
    """

    def __init__(self, experiment: Experiment, max_bytes: int = 0, spool: Spool | None = None):
        self.error = ""
        self._experiment, self._spool = experiment, spool
        self._max_bytes = max_bytes
        self._unsaved_trials: deque[TrialEnded] = deque()

    def add_trial(self, event: TrialEnded) -> None:
        """Write the clips of `event` now, and queue its messages for `save_recordings`.

        Call this before the outcome is stored, so that a kill leaves no finished trial without its
        clips.
        """
        campaign, local_id = self._experiment.reveal(event.trial_id)
        if not self._max_bytes or not event.recording or campaign.directory is None:
            return
        self.error = ""
        self._unsaved_trials.append(event)
        if self._spool and (window := _get_window(event)):
            with self._report_errors(event):
                write_clips(
                    _get_directory(campaign), format_trial_name(local_id), self._spool, window
                )
                if faults := self._spool.list_faults(window):
                    self.error = (
                        f"the recording of trial {event.trial_id} is incomplete: {faults[0]}"
                    )

    def save_recordings(self) -> None:
        """Write the queued messages, and apply the quota by the current state of the store."""
        while self._unsaved_trials:
            event = self._unsaved_trials.popleft()
            campaign, local_id = self._experiment.reveal(event.trial_id)
            directory, name = _get_directory(campaign), format_trial_name(local_id)
            with self._report_errors(event):
                write_messages(directory, name, event.recording, self._spool, _get_window(event))
                if enforce_shared_quota(self._build_priority_functions(), self._max_bytes):
                    self.error = self.error or (
                        "the recordings of violations and of unlabelled trials exceed the quota, "
                        "and are kept: label the trials, or raise --recordings-gb"
                    )

    def _build_priority_functions(self) -> dict[Path, Callable[[int], int | None]]:
        functions: dict[Path, Callable[[int], int | None]] = {}
        for campaign in self._experiment.campaigns:
            if campaign.directory and (directory := _get_directory(campaign)).is_dir():
                campaign.refresh()
                functions[directory] = partial(_get_priority, campaign)
        return functions

    @contextmanager
    def _report_errors(self, event: TrialEnded) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"the recording of trial {event.trial_id} was not saved: {error}"
            self.error = redact_directories(self._experiment, message)


def _get_window(event: TrialEnded) -> RecordingWindow | None:
    return event.window or measure_window(event.recording)


def _get_directory(campaign: Campaign) -> Path:
    assert campaign.directory is not None
    return campaign.directory / RECORDINGS_DIRECTORY


def _get_priority(campaign: Campaign, trial_id: int) -> int | None:
    trials = campaign.state.trial_index.trials
    return get_trial_priority(trials[trial_id - 1]) if 0 < trial_id <= len(trials) else 0
