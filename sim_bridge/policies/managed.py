"""One interface to every policy, whether it runs in this process, in a worker or on a server."""

from dataclasses import replace

from sim_bridge.policy import ActionChunk, Observation, Policy


class ManagedPolicy:
    """Truncates a policy's chunks, and owns its process or socket."""

    def __init__(self, policy: Policy, execution_horizon: int | None = None) -> None:
        """Wrap `policy`. `execution_horizon` steps of each chunk are kept, or all if it is None."""
        self.policy = policy
        self.cameras = getattr(policy, "cameras", {})
        self._execution_horizon = execution_horizon

    def ensure_ready(self) -> None:
        """Recover from the previous trial's fault. Raises `BadInput` if no more trials can run."""
        if hasattr(self.policy, "ensure_ready"):
            self.policy.ensure_ready()

    def reset(self, seed: int) -> None:
        """Reset the policy for a trial with `seed`."""
        self.policy.reset(seed)

    def act(self, observation: Observation) -> ActionChunk:
        """Return the policy's chunk for `observation`, truncated to the execution horizon."""
        chunk = self.policy.act(observation)
        horizon = self._execution_horizon
        if horizon is None or chunk.done:  # The policy is not queried again after its last chunk.
            return chunk
        return replace(chunk, targets=chunk.targets[:horizon], gripper=chunk.gripper[:horizon])

    def close(self) -> None:
        """Release the policy's process or socket, if it has one."""
        if hasattr(self.policy, "close"):
            self.policy.close()

    def __enter__(self) -> "ManagedPolicy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
