"""The policies that the PyBullet simulator can run, and their construction from a spec."""

from robogate_ros.domain.errors import BadInput, require_extra
from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from sim_bridge.policies.managed import ManagedPolicy
from sim_bridge.policy import Policy


def create_policy(
    spec: Spec, policy_spec: PolicySpec | None = None, *, whole_chunks: bool = False
) -> ManagedPolicy:
    """Load a policy, or connect to its server.

    Args:
        spec: Names the robot, the task and the default policy.
        policy_spec: Another policy for the same robot and task.
        whole_chunks: Whether to return whole chunks, not only the steps that a rollout executes.

    Raises:
        BadInput: The policy cannot be loaded, or its server does not respond.
    """
    policy_spec = policy_spec or spec.policy
    policy = _instantiate_policy(spec, policy_spec)
    execution_horizon = policy_spec.execute or getattr(policy, "execute", None)
    return ManagedPolicy(policy, None if whole_chunks else execution_horizon)


def _instantiate_policy(spec: Spec, policy_spec: PolicySpec) -> Policy:
    # The imports are lazy, so that no kind needs another kind's libraries.
    profile = load_profile(spec.robot)
    match policy_spec.kind:
        case "scripted":
            from sim_bridge.expert import ScriptedExpert

            return ScriptedExpert(spec.task)
        case "flawed":
            from sim_bridge.policies.flawed import FlawedExpert

            return FlawedExpert(spec.task, **policy_spec.options)
        case "clone":
            from sim_bridge.policies.clone import ClonedPolicy

            if policy_spec.weights:
                return ClonedPolicy.load_weights(policy_spec.resolve_path(policy_spec.weights))
            from sim_bridge.policies.expert_demonstrations import clone_expert

            return clone_expert(spec)
        case "python":
            from sim_bridge.policies.user_object import UserPolicy

            return UserPolicy(policy_spec, profile.chain.dof)
        case "openpi":
            with require_extra("servers"):
                from sim_bridge.policies.openpi import OpenpiPolicy
            return OpenpiPolicy(policy_spec, profile)
        case "groot":
            with require_extra("servers"):
                from sim_bridge.policies.groot import GrootPolicy
            return GrootPolicy(policy_spec, profile)
        case "ros":
            raise BadInput("a policy of kind ros needs topics: use `robogate live SPEC --sim`")
    raise BadInput(
        f"policy: the simulator cannot run {policy_spec.name!r}; choose from: scripted, clone, "
        "or give a `kind` of flawed, python, openpi or groot"
    )
