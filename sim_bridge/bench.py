"""Jobs, their execution and scoring on any simulator, and the PyBullet simulator `Bench`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.robot import Profile, load_profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SIMULATOR_SOURCE
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from robogate_ros.scoring.scorer import score_trial
from sim_bridge.bullet.parameters import SceneParameters, get_supported_conditions
from sim_bridge.bullet.spec_validation import validate_bullet_spec
from sim_bridge.bullet.task_requirements import resolve_goal_conditions
from sim_bridge.episode import SimulatedEpisode
from sim_bridge.policies import create_policy
from sim_bridge.policies.managed import ManagedPolicy
from sim_bridge.policy import Policy
from sim_bridge.simulator import Simulator, TrialResult

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """One trial to simulate and score.

    Attributes:
        conditions: The value of each condition, in the spec's units.
        seed: Seed of all randomness in the trial.
        reference: The nominal model to score against, if one has been learned.
        keep_training_episode: Whether a success keeps its training episode, which is large.
    """

    conditions: Conditions
    seed: int
    reference: NominalModel | None = None
    keep_training_episode: bool = False


class JobRunner:
    """Runs jobs on a simulator, and scores the signals that it returns."""

    def __init__(self, simulator: Simulator, spec: Spec) -> None:
        """Take ownership of `simulator`, whose trials are scored under `spec`."""
        self._simulator = simulator
        self._spec = spec

    def run_job(self, job: Job) -> TrialResult:
        """Simulate `job`, and return its result with the assessment in place of the signals.

        Raises:
            Refused: The spec declares limits, but the simulator gave no signals to check.
        """
        result = self._simulator.run_trial(job.conditions, job.seed)
        if result.signals is None:
            if result.success and self._spec.limits.is_declared:
                raise Refused(
                    "the spec declares `limits`, but the simulator returned no signals to check "
                    "them on: set TrialResult.signals, or remove `limits`"
                )
            return result
        assessment = self.score_signals(job, result.signals)
        if not (job.keep_training_episode and result.success):
            assessment = replace(assessment, lesson="")
        return replace(result, signals=None, assessment=assessment)

    def score_signals(self, job: Job, signals: Signals) -> Assessment:
        """Return the scorer's assessment of `signals`, which `job` produced."""
        return score_trial(self._spec, self._profile, job.conditions, signals, job.reference)

    def call_simulator(self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(simulator, *arguments)`."""
        return function(self._simulator, *arguments)

    def check_ready(self) -> None:
        """Do nothing. As a remote call, it returns once the worker has built its simulator."""

    def close(self) -> None:
        """Close the simulator."""
        self._simulator.close()

    @cached_property
    def _profile(self) -> Profile:
        """Loaded on first use, since a simulator without signals needs no robot profile."""
        return load_profile(self._spec.robot)


class Bench:
    """The PyBullet `Simulator`: one cell and one policy, in this process."""

    def __init__(self, spec: Spec, policy: Policy | None = None, gui: bool = False) -> None:
        """Build the cell and load the policy.

        Args:
            spec: Names the robot, the task and the policy.
            policy: Runs in place of the spec's policy, if given.
            gui: Whether to show trials in real time in PyBullet's window.
        """
        # Imported here, so that `Job` and the executors work without PyBullet.
        from sim_bridge.cell import Cell

        self._cell = Cell(load_profile(spec.robot), spec.task, spec=spec, gui=gui)
        self._spec, self._job_runner = spec, JobRunner(self, spec)
        try:
            self._policy = ManagedPolicy(policy) if policy else create_policy(spec)
        except BaseException:
            self._cell.close()
            raise

    def validate_spec(self, spec: Spec) -> list[str]:
        """Check `spec`, and return the names of its conditions that have no effect."""
        return validate_bullet_spec(spec)

    def resolve_conditions(self, conditions: Conditions) -> Conditions:
        """Return each supported condition's value: from `conditions`, or else its default."""
        task = self._cell.task
        parameters = SceneParameters.from_conditions(task, conditions, self._cell.profile)
        values = {name: getattr(parameters, name) for name in get_supported_conditions(task)}
        return values | resolve_goal_conditions(self._spec, conditions)

    def run_trial(self, conditions: Conditions, seed: int) -> TrialResult:
        """Simulate one trial under `conditions` and `seed`, without scoring it.

        To keep the result small, its `truth` has no contacts, and has the object's pose only at
        the start and at the moment of a loss.
        """
        episode = self.simulate_episode(Job(conditions, seed))
        truth, poses = episode.truth, episode.truth.object_poses
        indices = [0]
        if truth.loss_time is not None:
            indices.append(int(abs(poses.t - truth.loss_time).argmin()))
        key_poses = Stream(poses.t[indices], poses.values[indices])
        return TrialResult(
            success=truth.success,
            failure_mode=truth.failure_mode,
            cause=truth.cause,
            termination=truth.termination,
            cycle_time=(truth.done_time or truth.goal_time) if truth.success else None,
            signals=episode.signals,
            truth=replace(truth, object_poses=key_poses, contacts=()),
            source=SIMULATOR_SOURCE,
        )

    def run(self, job: Job) -> TrialResult:
        """Simulate and score `job`."""
        return self._job_runner.run_job(job)

    def simulate_episode(self, job: Job) -> SimulatedEpisode:
        """Simulate `job`, and return its signals with the complete ground truth."""
        self._policy.ensure_ready()
        return self._cell.run(job.conditions, job.seed, self._policy)

    def score_episode(self, job: Job, episode: SimulatedEpisode) -> Assessment:
        """Return the scorer's assessment of `episode`, which `job` produced."""
        return self._job_runner.score_signals(job, episode.signals)

    def close(self) -> None:
        """Close the policy and the cell."""
        self._policy.close()
        self._cell.close()

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
