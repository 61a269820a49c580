"""Selection of a spec's simulator, and its construction in each worker."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

from robogate_ros.domain.errors import Refused
from robogate_ros.domain.spec import Spec
from sim_bridge.bench import Bench, JobRunner
from sim_bridge.bullet.spec_validation import validate_bullet_spec
from sim_bridge.policies import create_policy
from sim_bridge.simulator import SimulatorFactory, require_simulated_evidence


class JobRunnerConfig(Protocol):
    """Picklable state from which a worker builds its job runner."""

    def build_job_runner(self) -> JobRunner:
        """Return a new job runner, which the caller closes."""


@dataclass(frozen=True)
class WorkerConfig:
    """The picklable state from which every worker builds the same simulator.

    Attributes:
        spec: The spec whose policy runs.
        simulator_factory: Builds the simulator from `spec`.
        policy_fingerprint: Hash that the policy's files must have in the worker. None if the
            factory holds the policy itself.
    """

    spec: Spec
    simulator_factory: SimulatorFactory
    policy_fingerprint: str | None

    def build_job_runner(self) -> JobRunner:
        """Build the simulator. Raises `Refused` if this worker has different policy files."""
        policy, expected = self.spec.policy, self.policy_fingerprint
        if expected and (actual := policy.compute_fingerprint()) != expected:
            raise Refused(
                f"policy {policy.name} has SHA-256 {actual[:12]} in a worker, but the run started "
                f"with {expected[:12]}: restore its files, at the same paths on every worker"
            )
        return JobRunner(self.simulator_factory(self.spec), self.spec)


def build_worker_config(spec: Spec, simulator_factory: SimulatorFactory | None) -> WorkerConfig:
    """Configure workers to run `spec` on `simulator_factory`, or on PyBullet if that is None."""
    require_simulated_evidence(spec)
    if simulator_factory is None:
        validate_bullet_spec(spec)  # before the policy is loaded, which can take minutes
        if spec.policy.kind == "clone":  # trained once, and sent to each worker
            return WorkerConfig(spec, partial(Bench, policy=create_policy(spec)), None)
        simulator_factory = Bench
    return WorkerConfig(spec, simulator_factory, spec.policy.compute_fingerprint())
