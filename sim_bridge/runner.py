"""The batch driver: runs any `Experiment` on any `Simulator`.

The stored trials depend only on the specs and the seed. Results are recorded in the order
proposed, and each step (propose a batch, or record the oldest trial) is a function of the
experiment's stored state. Workers run ahead of that, but neither their number nor a restart can
change a step.
"""

from collections import deque
from collections.abc import Callable, Hashable, Sequence

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.reference import reference_for
from robogate_ros.domain.trial import Trial
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from sim_bridge.bench import Job
from sim_bridge.executors.executor import Executor, JobFuture
from sim_bridge.simulator import TrialResult

MIN_TRAINING_TRIALS = 64  # of a stage, before the nominal model first learns from that stage


def run_experiment(
    experiment: Experiment,
    executors: Sequence[Executor],
    on_trial: Callable[[Trial], None] | None = None,
) -> None:
    """Run trials until an experiment is finished.

    Args:
        experiment: A new or resumed experiment. Open it with `repeatable=True`.
        executors: One for each of `experiment.campaigns`, in the same order.
        on_trial: Called with each trial, once its outcome is stored.

    Raises:
        BadInput: A simulator cannot run its campaign's spec, or its policy has become unavailable.
        Refused: A policy's files or the profile have changed.
    """
    if len(executors) != len(experiment.campaigns):
        raise ValueError(
            f"expected {len(experiment.campaigns)} executors, one for each campaign, "
            f"got {len(executors)}"
        )
    for campaign, executor in zip(experiment.campaigns, executors, strict=True):
        campaign.note_no_effect(executor.validate_spec(campaign.spec))
    prefetcher = _JobPrefetcher(experiment, executors)
    queued_ids: deque[int] = deque()  # proposed and not yet recorded, oldest first
    while not experiment.finished:
        # Submitted first, so that the workers are busy while the next batch is chosen.
        prefetcher.submit_proposed(queued_ids)
        if batch := experiment.propose_ahead():
            queued_ids.extend(proposal.id for proposal in batch)
            continue
        trial_id = queued_ids.popleft() if queued_ids else experiment.propose().id
        if not queued_ids:
            prefetcher.submit_previews(trial_id)
        result = prefetcher.wait_for_result(trial_id)
        # Before the record, which would void the trial: unrecorded, it is run again on a resume.
        experiment.reveal(trial_id)[0].identity.check_unchanged(exact=False)
        result.store_outcome(experiment, trial_id)
        if on_trial:
            on_trial(_reveal_trial(experiment, trial_id)[1])


def run_campaign(
    campaign: Campaign, executor: Executor, on_trial: Callable[[Trial], None] | None = None
) -> None:
    """Run `campaign` on `executor` until it is finished. See `run_experiment` for `on_trial`."""
    run_experiment(campaign, [executor], on_trial)


def build_job(campaign: Campaign, trial: Trial) -> Job:
    """Return the job that the driver runs, or ran, for `trial` of `campaign`."""
    reference = reference_for(campaign, first=_count_training_trials(campaign, trial))
    return _build_job_with_reference(campaign, trial, reference)


def _build_job_with_reference(
    campaign: Campaign, trial: Trial, reference: NominalModel | None
) -> Job:
    # Once there is a nominal model, only certify trials still contribute: they calibrate it.
    is_training = not reference or trial.purpose == "certify" or not campaign.spec.gate.max_trials
    return Job(trial.actual_conditions, trial.seed, reference, keep_training_episode=is_training)


def _count_training_trials(campaign: Campaign, trial: Trial) -> int:
    """Return how many of the first trials `trial`'s nominal model may learn from.

    The count depends only on the trial's id, and doubles within each stage.
    """
    explore_count = campaign.spec.explore.trials
    stage_start = explore_count if trial.id > explore_count else 0
    index_in_stage = trial.id - 1 - stage_start
    if index_in_stage < MIN_TRAINING_TRIALS:
        return stage_start
    return stage_start + 2 ** (index_in_stage.bit_length() - 1)


def _reveal_trial(experiment: Experiment, trial_id: int) -> tuple[Campaign, Trial]:
    campaign, campaign_trial_id = experiment.reveal(trial_id)
    return campaign, campaign.trial(campaign_trial_id)


class _CampaignJobs:
    """The outstanding jobs of one campaign, all scored against the same nominal model."""

    def __init__(self, campaign: Campaign, executor: Executor) -> None:
        self._campaign, self._executor = campaign, executor
        self._futures: dict[Hashable, JobFuture] = {}
        self._training_count = -1
        self._reference: NominalModel | None = None

    def update_reference(self, oldest_trial: Trial) -> None:
        """Switch to the nominal model of `oldest_trial`, before which all trials have ended."""
        training_count = _count_training_trials(self._campaign, oldest_trial)
        if training_count != self._training_count:
            self._training_count = training_count
            self._reference = reference_for(self._campaign, first=training_count)
            self._futures.clear()

    def submit_trial(self, trial: Trial) -> None:
        """Submit `trial`, unless it is outstanding or needs a later nominal model."""
        key = self._build_key(trial)
        if key[0] == self._training_count and key not in self._futures:
            job = _build_job_with_reference(self._campaign, trial, self._reference)
            self._futures[key] = self._executor.submit_job(job)

    def is_submitted(self, trial: Trial) -> bool:
        return self._build_key(trial) in self._futures

    def pop_result(self, trial: Trial) -> TrialResult:
        return self._futures.pop(self._build_key(trial)).result()

    def _build_key(self, trial: Trial) -> tuple[int, int, Hashable]:
        """Identify a job by content, since a previewed draw may be proposed under another id."""
        training_count = _count_training_trials(self._campaign, trial)
        return training_count, trial.seed, tuple(trial.actual_conditions.items())


class _JobPrefetcher:
    """Submits jobs before their results are needed. It stores nothing."""

    def __init__(self, experiment: Experiment, executors: Sequence[Executor]) -> None:
        self._experiment, self._executors = experiment, executors
        self._jobs = {
            campaign: _CampaignJobs(campaign, executor)
            for campaign, executor in zip(experiment.campaigns, executors, strict=True)
        }
        self._last_queued_id = 0
        self._results_since_preview = 0

    def submit_proposed(self, trial_ids: Sequence[int]) -> None:
        """Submit the queued `trial_ids`, if the queue has grown or its head is not outstanding."""
        if not trial_ids:
            return
        campaign, trial = _reveal_trial(self._experiment, trial_ids[0])
        if trial_ids[-1] != self._last_queued_id or not self._jobs[campaign].is_submitted(trial):
            self._last_queued_id = trial_ids[-1]
            self._submit_trials(
                [_reveal_trial(self._experiment, trial_id) for trial_id in trial_ids]
            )

    def submit_previews(self, trial_id: int) -> None:
        """Submit `trial_id` and the draws expected after it, if the executors' queues run low.

        Draws beyond the decision are wasted work, and are never stored.
        """
        campaign, trial = _reveal_trial(self._experiment, trial_id)
        queue_depth = max(executor.queue_depth for executor in self._executors)
        is_low = self._results_since_preview >= queue_depth // 4
        if is_low or not self._jobs[campaign].is_submitted(trial):
            self._results_since_preview = 0
            previews = self._experiment.preview_trials(queue_depth - 1)
            self._submit_trials([(campaign, trial), *previews])

    def wait_for_result(self, trial_id: int) -> TrialResult:
        """Return the result of `trial_id`, the oldest trial that has not ended."""
        campaign, trial = _reveal_trial(self._experiment, trial_id)
        self._submit_trials([(campaign, trial)])
        self._results_since_preview += 1
        return self._jobs[campaign].pop_result(trial)

    def _submit_trials(self, trials: Sequence[tuple[Campaign, Trial]]) -> None:
        """Submit `trials`, of which the first is the oldest that has not ended."""
        oldest_campaign, oldest_trial = trials[0]
        self._jobs[oldest_campaign].update_reference(oldest_trial)
        for campaign, trial in trials:
            self._jobs[campaign].submit_trial(trial)
