"""Logic common to the clients of policy servers: named inputs, action matrices and errors."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.policy_spec import PolicyInputSource, PolicySpec
from robogate_ros.domain.robot import Profile
from sim_bridge.policy import ActionChunk, Observation, PolicyFault, validate_chunk

CAMERA_NAMES = ("front", "wrist")
RECOVERY_TIMEOUT_S = 60.0  # for a server that is still busy with a request that timed out

InputMapping = Mapping[str, Sequence[PolicyInputSource]]


class EmbodimentAdapter:
    """Converts between the cell's conventions and those that a served model was trained with."""

    def __init__(self, spec: PolicySpec, profile: Profile, inputs: InputMapping) -> None:
        """Configure the conversion.

        Args:
            spec: The action space, gripper convention, rate, prompt and image size.
            profile: The robot.
            inputs: For each of the server's keys, the sources that are concatenated into it.
        """
        self._spec = spec
        self._inputs = inputs
        self._dof = profile.chain.dof
        self._max_width = profile.gripper.max_width
        self.cameras = {
            sources[0]: spec.image_size for sources in inputs.values() if sources[0] in CAMERA_NAMES
        }

    def build_request(self, observation: Observation) -> dict[str, Any]:
        """Convert `observation` to inputs: each is text, a `uint8` image or a `float32` vector."""
        return {
            key: self._build_input(sources, observation) for key, sources in self._inputs.items()
        }

    def parse_response(
        self,
        response: object,
        output_keys: Sequence[str],
        observation: Observation,
        is_batched: bool = False,
    ) -> ActionChunk:
        """Convert a server's response to a validated chunk.

        Args:
            response: The decoded response.
            output_keys: Keys of the arrays to concatenate: the arm's columns, then the gripper's.
            observation: The request's observation, from whose joints relative actions start.
            is_batched: Whether each array has a leading batch axis of length 1.

        Raises:
            PolicyFault: The response is malformed.
        """
        actions = _concatenate_outputs(response, output_keys, is_batched)
        space = self._spec.actions
        column_count = (7 if space == "tool" else self._dof) + 1
        if actions.shape[1] != column_count:
            raise PolicyFault(
                f"wrong shape: the server's actions are {actions.shape}, but "
                f"`actions: {space}` and the gripper need (steps, {column_count})"
            )
        if not np.isfinite(actions).all():
            raise PolicyFault("the server's actions hold NaN or infinity")
        targets, gripper = actions[:, :-1], actions[:, -1]
        if space == "joint_steps":
            targets = observation.joints + np.cumsum(self._spec.action_scale * targets, axis=0)
        if self._spec.gripper != "width":
            gripper = self._max_width * (1 - gripper if self._spec.gripper == "closed" else gripper)
        chunk = ActionChunk(
            targets=targets,
            gripper=np.clip(gripper, 0, self._max_width),
            space="tool" if space == "tool" else "joints",
            done=isinstance(response, dict) and bool(np.any(response.get("done", False))),
            period=1 / self._spec.rate,
        )
        return validate_chunk(chunk, self._dof)

    def _build_input(self, sources: Sequence[PolicyInputSource], observation: Observation) -> Any:
        if sources[0] == "prompt":
            return self._spec.prompt
        if sources[0] in CAMERA_NAMES:
            if sources[0] not in observation.images:
                raise PolicyFault(f"the observation has no image from the {sources[0]} camera")
            return observation.images[sources[0]]
        states = [self._read_state(source, observation) for source in sources]
        return np.hstack(states).astype(np.float32)

    def _read_state(
        self, source: PolicyInputSource, observation: Observation
    ) -> np.ndarray | float:
        if source == "tool_position":
            return observation.tool_pose[:3]
        if source != "gripper":
            return getattr(observation, source)
        if self._spec.gripper == "width":
            return observation.gripper_width
        open_fraction = observation.gripper_width / self._max_width
        return open_fraction if self._spec.gripper == "open" else 1 - open_fraction


def read_api_key(spec: PolicySpec) -> str | None:
    """Return the key in the environment variable that `spec` names, or None if it names none."""
    if spec.api_key_env and spec.api_key_env not in os.environ:
        raise BadInput(f"policy.api_key_env: set the environment variable {spec.api_key_env}")
    return os.environ[spec.api_key_env] if spec.api_key_env else None


def build_connection_error(spec: PolicySpec, address: str, cause: object) -> BadInput:
    """Return the error for the server of `spec`, which is unreachable at `address` by `cause`."""
    return BadInput(
        f"cannot reach the {spec.kind} server at {address}: {cause}. "
        "Start it, or correct policy.address, and run this again"
    )


def build_timeout_fault(spec: PolicySpec) -> PolicyFault:
    """Return the fault for a server that did not respond within the timeout of `spec`."""
    return PolicyFault(f"the policy hung: its server gave no answer within {spec.timeout:g} s")


def _concatenate_outputs(response: object, keys: Sequence[str], is_batched: bool) -> np.ndarray:
    if not isinstance(response, dict):
        raise PolicyFault(f"the server's reply is a {type(response).__name__}, not a mapping")
    if missing_keys := [key for key in keys if key not in response]:
        raise PolicyFault(f"the server's reply has no {missing_keys[0]!r}, only {list(response)}")
    try:
        arrays = [np.asarray(response[key], dtype=float) for key in keys]
    except (TypeError, ValueError) as error:
        raise PolicyFault(f"the server's actions are not numbers: {error}") from None
    shapes = [array.shape for array in arrays]
    batch_shape = (1,) if is_batched else ()
    if len({shape[:-1] for shape in shapes}) != 1 or any(
        len(shape) != len(batch_shape) + 2 or shape[:-2] != batch_shape for shape in shapes
    ):
        expected = "(1, steps, width)" if is_batched else "(steps, width)"
        raise PolicyFault(f"wrong shape: the server's actions are {shapes}, not {expected}")
    actions = np.concatenate(arrays, axis=-1)
    return actions[0] if is_batched else actions
