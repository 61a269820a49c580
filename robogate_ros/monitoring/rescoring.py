"""Scores a campaign's recordings again, without changing the campaign."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.monitoring.bag_scoring import score_bag
from robogate_ros.recordings.bags.bag import open_bag
from robogate_ros.recordings.file_names import RECORDINGS_DIRECTORY, format_trial_name
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.scoring.anomaly.nominal_model import NominalModel


@dataclass(frozen=True)
class RescoredTrial:
    """A stored trial, and the new assessment of its recording."""

    trial: Trial
    assessment: Assessment

    @property
    def has_changed(self) -> bool:
        """Whether the scorer's or the success detector's result differs from the stored one."""
        trial, assessment = self.trial, self.assessment
        prediction = (
            (assessment.scorer_outcome, assessment.scorer_failure_mode)
            if assessment.is_detector_decision
            else (assessment.outcome, assessment.failure_mode)
        )
        # A label that precedes the detector's answer leaves it unknown.
        has_detector_changed = (
            trial.detector_outcome in ("success", "failure")
            and assessment.detector_outcome != trial.detector_outcome
        )
        stored_prediction = trial.monitor_outcome, trial.monitor_failure_mode
        return has_detector_changed or prediction != stored_prediction


@dataclass(frozen=True)
class RescoringResult:
    """The result for one campaign.

    Attributes:
        trials: The finished trials that have a readable recording.
        unrecorded_count: The number of finished trials that have no recording.
        data_losses: A message for each recording that is damaged or unreadable.
        findings: The first preflight fault of each kind, with the trial that has it.
    """

    trials: list[RescoredTrial]
    unrecorded_count: int
    data_losses: list[str]
    findings: list[PreflightFinding]

    @property
    def changed_trial_ids(self) -> list[int]:
        """The ids of the trials whose outcome or failure mode has changed."""
        return [rescored.trial.id for rescored in self.trials if rescored.has_changed]


def rescore_campaign(
    campaign: Campaign,
    spec: Spec,
    profile: Profile,
    reference: NominalModel | None,
    on_progress: Callable[[float], object] = lambda fraction: None,
) -> RescoringResult:
    """Score the recording of each finished trial, under the conditions that it achieved.

    Args:
        campaign: A campaign with a directory.
        spec: The spec to score by, which may differ from the campaign's.
        profile: The robot and its topics.
        reference: The nominal model for the anomaly scores.
        on_progress: Called with the fraction of the recordings that have been scored, from 0 to 1.

    Raises:
        BadInput: No finished trial has a recording.
    """
    finished_trials = [trial for trial in campaign.trials if trial.state == "finished"]
    directory = campaign.directory and campaign.directory / RECORDINGS_DIRECTORY
    recordings = [
        (trial, path)
        for trial in finished_trials
        if directory and (path := directory / f"{format_trial_name(trial.id)}.mcap").is_file()
    ]
    if not recordings:
        raise BadInput(
            f"{campaign.directory} has no recordings. Only `robogate live` makes them; "
            "`robogate replay` runs a simulated trial again"
        )
    rescored_trials, data_losses = [], []
    findings: dict[tuple[str, str], PreflightFinding] = {}  # by check and fix
    for count, (trial, path) in enumerate(recordings, 1):
        try:
            with open_bag(path) as bag:
                scores = score_bag(
                    bag, spec, profile, trial.actual_conditions, reference=reference, mode="whole"
                )
            rescored_trials.append(RescoredTrial(trial, scores.trials[0].assessment))
            data_losses += bag.data_losses
            for finding in scores.findings:
                if finding.level == "fault":
                    labelled = replace(finding, text=f"trial {trial.id}: {finding.text}")
                    findings.setdefault((finding.check, finding.fix), labelled)
        except BadInput as error:
            data_losses.append(str(error).splitlines()[0])
        on_progress(count / len(recordings))
    unrecorded_count = len(finished_trials) - len(recordings)
    return RescoringResult(rescored_trials, unrecorded_count, data_losses, [*findings.values()])
