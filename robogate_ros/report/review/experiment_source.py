"""The trials of a campaign, or of an experiment whose policies stay hidden, for review."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.comparison import Comparison
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.labels import apply_label
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.campaign.selection_directory import (
    is_selection_directory,
    list_campaign_directories,
)
from robogate_ros.campaign.store import STORE_FILE_NAME
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES, Trial
from robogate_ros.recordings.file_names import RECORDINGS_DIRECTORY, format_trial_name, list_clips
from robogate_ros.report.kit.formatting import format_identifier, format_outcome
from robogate_ros.report.outcome_sources import get_collision_status
from robogate_ros.report.review.source import (
    LabelRequest,
    Overview,
    Question,
    TrialDetail,
    TrialRow,
)
from robogate_ros.report.review.trial_detail import build_detail, build_row, format_version
from robogate_ros.report.sections.verdict import format_headline

UNDO_REASON = "relabelled in review, after undo"
_COMPARISON_DIRECTORIES = ("baseline", "candidate")
_BLIND_SUMMARY = "The policy of each trial is hidden, and so is the result."
_BLIND_UNRELIABILITY = "Labels contradict the scorer too often, so its outcomes need labels too."
_READ_ONLY_NOTICE = "The store is read-only, so no label can be stored."


@contextmanager
def open_experiment(directory: Path) -> Iterator[Experiment]:
    """Open the campaign, comparison or selection in `directory` for labels, even while it runs.

    A store that cannot be written is opened for reading.

    Raises:
        BadInput: `directory` holds none of these.
    """
    directories = [directory / name for name in _COMPARISON_DIRECTORIES]
    has_both = all((path / STORE_FILE_NAME).exists() for path in directories)
    with ExitStack() as stack:
        if is_selection_directory(directory):
            paths = list_campaign_directories(directory)
            yield Selection([stack.enter_context(_open_campaign(path)) for path in paths])
        elif has_both and not (directory / STORE_FILE_NAME).exists():
            baseline, candidate = (stack.enter_context(_open_campaign(d)) for d in directories)
            yield Comparison(baseline, candidate)
        else:
            yield stack.enter_context(_open_campaign(directory))


class ExperimentSource:
    """The `ReviewSource` of `experiment`. Any experiment but a single campaign is blind.

    Attributes:
        label_count: The number of labels that have been stored through this source.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.label_count = 0
        self._experiment = experiment
        self._is_blind = not isinstance(experiment, Campaign)
        campaigns = experiment.campaigns if self._is_blind else ()
        names = {campaign.spec.policy.name for campaign in campaigns}
        names |= {campaign.directory.name for campaign in campaigns if campaign.directory}
        alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        # A checkpoint may be named by a number, and a trial with that id must stay readable.
        self._identifying_pattern = re.compile(rf"(?<!\w)(?<!trial )({alternatives})(?!\w)")

    def refresh_trials(self) -> int:
        with self._redact_errors():
            for campaign in self._experiment.campaigns:
                campaign.refresh()
        return sum(c.state.trial_index.outcome_revision for c in self._experiment.campaigns)

    def get_overview(self) -> Overview:
        campaigns = self._experiment.campaigns
        spec, notices = campaigns[0].spec, []
        if self._is_blind:
            title = f"{type(self._experiment).__name__}, {spec.task}"
            headline, summary, tone = "", _BLIND_SUMMARY, "plain"
            if any(campaign.state.trial_index.scorer_unreliability for campaign in campaigns):
                notices.append(_BLIND_UNRELIABILITY)
        else:
            verdict = campaigns[0].verdict()
            title, summary = f"{verdict.policy}, {spec.task}", verdict.summary
            headline, _, tone = format_headline(verdict)
            notices += filter(None, [verdict.scorer_unreliability])
        is_editable = all(campaign.state.store.is_writable for campaign in campaigns)
        notices += [] if is_editable else [_READ_ONLY_NOTICE]
        definition = spec.task_definition
        modes = list(dict.fromkeys([*definition.failure_modes, *definition.valid_failure_modes]))
        return Overview(title, headline, tone, summary, notices, modes, is_editable)

    def list_rows(self) -> list[TrialRow]:
        rows = []
        for trial_id in self._experiment.trial_ids:
            campaign, local_id = self._experiment.reveal(trial_id)
            if (trial := campaign.trial(local_id)).state == "finished":
                rows.append(build_row(trial_id, trial, campaign.spec))
        return rows

    def get_detail(self, trial_id: int) -> TrialDetail:
        campaign, trial = self._get_finished_trial(trial_id)
        with self._redact_errors(trial.id, trial_id):
            assessment, cameras = campaign.assessment(trial.id), list(self.list_clips(trial_id))
        detail = build_detail(trial_id, trial, campaign.spec, assessment, cameras)
        reasons = [(name, self._redact_names(text)) for name, text in detail.tables["Reasons"]]
        return replace(detail, tables={**detail.tables, "Reasons": reasons})

    def list_clips(self, trial_id: int) -> dict[str, Path]:
        campaign, trial = self._get_finished_trial(trial_id)
        if campaign.directory is None:
            return {}
        return list_clips(campaign.directory / RECORDINGS_DIRECTORY, format_trial_name(trial.id))

    def store_label(self, trial_id: int, request: LabelRequest) -> Question | None:
        self.refresh_trials()
        campaign, trial = self._get_finished_trial(trial_id)
        if not campaign.state.store.is_writable:
            raise Refused(_READ_ONLY_NOTICE)
        if request.version != format_version(trial):
            outcome = format_outcome(trial.outcome, trial.failure_mode)
            raise Refused(f"trial {trial_id} has changed since it was shown, and is now {outcome}")
        if question := self._find_question(campaign, trial, request):
            return question
        success = None if request.outcome == "void" else request.outcome == "success"
        reason, is_dismissal = request.reason.strip(), _is_dismissal(trial, request)
        # The store takes any reason as a dismissal, so a dismissal has the reviewer's own.
        reason = reason or (
            UNDO_REASON if request.is_undo and _is_correction(trial, request) else ""
        )
        with self._redact_errors(trial.id, trial_id):
            apply_label(campaign, trial.id, success, request.failure_mode, reason)
            self.label_count += 1
            if is_dismissal and get_collision_status(campaign.trial(trial.id)) == "inferred":
                campaign.dismiss_collision(trial.id, reason)
        return None

    def _find_question(
        self, campaign: Campaign, trial: Trial, request: LabelRequest
    ) -> Question | None:
        label = format_outcome(request.outcome, request.failure_mode)
        if not request.reason.strip():
            if _is_dismissal(trial, request):
                text = f"The label {label} dismisses the collision. What was the contact?"
                return Question("dismissal", text)
            if _is_correction(trial, request) and not request.is_undo:
                previous = format_outcome(trial.outcome, trial.failure_mode)
                return Question("correction", f"Why does {previous} become {label}?")
        is_new = trial.outcome is None or _is_correction(trial, request)
        if request.is_confirmed or request.outcome == "void" or not is_new:
            return None
        is_operating = campaign.state.trial_index.is_in_operating_range(trial)
        if request.failure_mode in SAFETY_FAILURE_MODES and is_operating:
            mode = format_identifier(request.failure_mode)
            text = f"A {mode} is a safety violation, which gives the policy NO GO. Store it?"
            return Question("confirm", text)
        # In a blind experiment, the answer would depend on the policy.
        if not self._is_blind and campaign.would_label_decide(
            trial.id, request.outcome == "success", request.failure_mode
        ):
            return Question("confirm", f"The label {label} decides the campaign. Store it?")
        return None

    def _get_finished_trial(self, trial_id: int) -> tuple[Campaign, Trial]:
        campaign, local_id = self._experiment.reveal(trial_id)
        if (trial := campaign.trial(local_id)).state != "finished":
            raise BadInput(f"trial {trial_id} is {trial.state}, expected a finished trial")
        return campaign, trial

    def _redact_names(self, text: str) -> str:
        return self._identifying_pattern.sub("*", text) if self._is_blind else text

    @contextmanager
    def _redact_errors(self, local_id: int = 0, trial_id: int = 0) -> Iterator[None]:
        """Replace the campaign's own trial id, its directory and its policy's name in an error."""
        try:
            yield
        except (BadInput, OSError) as error:
            text = re.sub(rf"\btrial {local_id}\b", f"trial {trial_id}", str(error))
            error_type = BadInput if isinstance(error, BadInput) else OSError
            raise error_type(self._redact_names(text)) from None


def _open_campaign(directory: Path) -> Campaign:
    paths = directory, directory / STORE_FILE_NAME
    is_writable = all(os.access(path, os.W_OK) for path in paths)
    return Campaign.open_for_review(directory) if is_writable else Campaign.read(directory)


def _is_correction(trial: Trial, request: LabelRequest) -> bool:
    has_other_mode = request.failure_mode not in (None, trial.failure_mode)
    return trial.outcome is not None and (request.outcome != trial.outcome or has_other_mode)


def _is_dismissal(trial: Trial, request: LabelRequest) -> bool:
    """Return whether `request` denies a collision that only a reason can dismiss."""
    if request.outcome == "void" or request.failure_mode == "collision":
        return False
    is_unexplained_failure = request.outcome == "failure" and not request.failure_mode
    if trial.failure_mode == "collision" and is_unexplained_failure:  # which keeps that mode
        return False
    if not trial.collision_dismissal and any(v.is_inferred for v in trial.breaches):
        return True
    # A success or a failure mode answers a light suspicion by itself.
    return is_unexplained_failure and get_collision_status(trial) == "inferred"
