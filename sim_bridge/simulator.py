"""The `Simulator` interface, and the result of a simulated trial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.signals import Signals
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import FailureMode, Termination
from sim_bridge.episode import GroundTruth

if TYPE_CHECKING:
    from robogate_ros.campaign.experiment import Experiment


@dataclass(frozen=True)
class TrialResult:
    """The outcome of one simulated trial. A simulator needs to set only `success`.

    Attributes:
        success: The simulator's ground truth, or None for a void trial, which counts against GO.
        failure_mode: How a failed trial failed.
        cause: Why the trial failed or is void. It is stored as the trial's note.
        termination: Whether the policy declared completion at the right time.
        cycle_time: Seconds that a successful trial took. It counts unless `signals` are scored.
        signals: What the robot's driver would have published. The worker scores them, and
            replaces them with `assessment`.
        assessment: The scorer's assessment of `signals`.
        truth: Event times and object poses, from the PyBullet simulator.
        source: Stored as the origin of the outcome.
    """

    success: bool | None
    failure_mode: FailureMode | None = None
    cause: str = ""
    termination: Termination | None = None
    cycle_time: float | None = None
    signals: Signals | None = None
    assessment: Assessment | None = None
    truth: GroundTruth | None = None
    source: str = "simulator"

    def store_outcome(self, experiment: "Experiment", trial_id: int) -> None:
        """End the trial `trial_id` of `experiment` with this result."""
        if self.success is None:
            experiment.void(trial_id, self.cause, self.assessment)
            return
        cycle_time = None if self.assessment else self.cycle_time
        experiment.record(
            trial_id,
            self.success,
            self.failure_mode,
            assessment=self.assessment,
            measures=None if cycle_time is None else {"cycle_time": cycle_time},
            termination=self.termination,
            note=self.cause,
            source=self.source,
        )


class Simulator(Protocol):
    """Runs trials of one policy. Each worker builds its own instance, from the spec.

    A simulator that has default values for its conditions may also define
    `resolve_conditions(conditions)`: see the function of that name.
    """

    def validate_spec(self, spec: Spec) -> list[str]:
        """Check that the simulator can run `spec`, before the first trial.

        Returns:
            The names of the spec's conditions that have no effect in this simulator. The verdict
            reports them as untested.

        Raises:
            BadInput: The simulator cannot run `spec`.
        """

    def run_trial(self, conditions: Conditions, seed: int) -> TrialResult:
        """Run one trial. The result must depend only on the arguments, not on earlier trials.

        Args:
            conditions: The value of each condition, in the spec's units.
            seed: Non-negative seed of all randomness in the trial.
        """

    def close(self) -> None:
        """Release resources. A local worker process is killed instead, with its subprocesses."""


SimulatorFactory = Callable[[Spec], Simulator]


def require_simulated_evidence(spec: Spec) -> None:
    """Raise `Refused` if `spec` asks for hardware evidence, which no simulator can give."""
    if spec.evidence == "hardware":
        raise Refused(
            "the spec has `evidence: hardware`, but a simulator gives simulated evidence only: "
            "write `evidence: sim`, or use `robogate live` beside a real cell"
        )


def resolve_conditions(simulator: Simulator, spec: Spec, conditions: Conditions) -> Conditions:
    """Return the value of every condition that a trial would run with.

    Args:
        simulator: Its own `resolve_conditions` method is used, if it has one. Otherwise it is
            taken to support exactly the conditions of `spec`, with no default values.
        spec: The spec that `simulator` was built from.
        conditions: The requested values. Unsupported names are omitted from the result.

    Raises:
        BadInput: A value is missing or invalid.
    """
    if hasattr(simulator, "resolve_conditions"):
        return simulator.resolve_conditions(conditions)
    if missing_names := [name for name in spec.conditions if name not in conditions]:
        raise BadInput(
            f"no value for {', '.join(missing_names)}, and the simulator has no defaults: "
            "give a value for each condition of the spec"
        )
    return {name: conditions[name] for name in spec.conditions}
