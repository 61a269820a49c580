"""A client of GR00T's policy server (N1.6 and N1.7): msgpack over ZeroMQ request and reply.

A request is `{modality: {key: (batch, history, ...)}}`, and the response is `[actions, info]`.
The server's modality configuration names its keys and the history that each modality requires.
"""

import io
from collections import deque
from typing import Any

import msgpack
import numpy as np
import zmq

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import MS_PER_S
from sim_bridge.policies.server_adapter import (
    RECOVERY_TIMEOUT_S,
    EmbodimentAdapter,
    InputMapping,
    build_connection_error,
    build_timeout_fault,
    read_api_key,
)
from sim_bridge.policy import ActionChunk, Observation, PolicyFault

DEFAULT_INPUTS: InputMapping = {
    "video.front": ("front",),
    "video.wrist": ("wrist",),
    "state.single_arm": ("joints",),
    "state.gripper": ("gripper",),
}
DEFAULT_OUTPUTS = ("single_arm", "gripper")
CONNECT_TIMEOUT_S = 5.0  # ZeroMQ does not report a refused connection: requests time out


class GrootPolicy:
    """A policy that a GR00T server runs."""

    def __init__(self, spec: PolicySpec, profile: Profile) -> None:
        """Connect to the server that `spec` names, for the robot `profile`, and check its keys."""
        address = spec.address or "localhost:5555"
        self._spec = spec
        self._address = address if "://" in address else f"tcp://{address}"
        self._api_token = read_api_key(spec)
        self._socket: zmq.Socket | None = None
        self._encode_array = _encode_as_npy
        self._output_keys = spec.outputs or DEFAULT_OUTPUTS
        self._ping_server(min(spec.timeout, CONNECT_TIMEOUT_S))
        try:
            self._modalities = self._fetch_modalities()
            self._adapter = EmbodimentAdapter(spec, profile, self._resolve_inputs())
        except BadInput:
            self.close()
            raise
        self.cameras = self._adapter.cameras
        lags = [-index for config in self._modalities.values() for index in config["delta_indices"]]
        # The time and the inputs of recent requests.
        self._history: deque[tuple[float, dict[str, Any]]] = deque(maxlen=max([0, *lags]) + 1)

    def ensure_ready(self) -> None:
        """Reconnect after a fault. Raises `BadInput` if the server is unreachable."""
        if self._socket is None:
            self._ping_server(RECOVERY_TIMEOUT_S)

    def reset(self, seed: int) -> None:
        """Clear the history, and reset the server. The protocol has no field for `seed`."""
        self._history.clear()
        self._call_endpoint("reset", {"options": None})

    def act(self, observation: Observation) -> ActionChunk:
        """Send `observation` and its history to the server, and return the server's chunk."""
        inputs = self._adapter.build_request(observation)
        self._history.append((observation.t, inputs))
        request: dict[str, dict[str, Any]] = {"video": {}, "state": {}, "language": {}}
        for name in inputs:
            modality, _, key = name.partition(".")
            values = self._sample_history(name, modality)
            request[modality][key] = [values] if modality == "language" else np.stack(values)[None]
        response = self._call_endpoint("get_action", {"observation": request, "options": None})
        actions = response[0] if isinstance(response, list) and response else response
        return self._adapter.parse_response(
            actions, self._output_keys, observation, is_batched=True
        )

    def close(self) -> None:
        """Close the socket."""
        if self._socket is not None:
            self._socket.close(linger=0)
            self._socket = None

    def _sample_history(self, name: str, modality: str) -> list[Any]:
        """Return the input `name` at each of the modality's lags, from the nearest request."""
        times = np.array([t for t, _ in self._history])
        delta_indices = self._modalities.get(modality, {}).get("delta_indices", [0])
        sample_times = times[-1] + np.array(delta_indices) / self._spec.rate
        return [self._history[int(np.abs(times - t).argmin())][1][name] for t in sample_times]

    def _ping_server(self, timeout_s: float) -> None:
        try:
            self._call_endpoint("ping", timeout_s=timeout_s)
        except (PolicyFault, zmq.ZMQError) as error:
            cause = error if self._socket is not None else f"no response within {timeout_s:g} s"
            self.close()
            raise build_connection_error(self._spec, self._address, cause) from None

    def _fetch_modalities(self) -> dict[str, dict[str, Any]]:
        try:
            configs = self._call_endpoint("get_modality_config")
        except PolicyFault:
            return {}  # The endpoint is optional.
        # The releases that changed this marker also changed how arrays are encoded.
        if any("__ModalityConfig__" in config for config in configs.values()):
            self._encode_array = _encode_as_msgpack_numpy
        return {modality: config["as_json"] for modality, config in configs.items()}

    def _resolve_inputs(self) -> InputMapping:
        """Return the inputs to send, after checking the spec's keys against the server's."""
        keys = {name: config["modality_keys"] for name, config in self._modalities.items()}
        prompts: InputMapping = {
            f"language.{key}": ("prompt",) for key in keys.get("language", ["task"])
        }
        inputs = {**prompts, **(self._spec.inputs or DEFAULT_INPUTS)}
        for name in inputs:
            if not name.startswith(("video.", "state.", "language.")):
                raise BadInput(f"policy.inputs.{name} should start with video. or state.")
        required = [f"{name}.{key}" for name in ("video", "state") for key in keys.get(name, [])]
        if missing := [name for name in required if name not in inputs]:
            raise BadInput(f"policy.inputs: the server also wants {', '.join(missing)}")
        if not set(self._output_keys) <= set(keys.get("action", self._output_keys)):
            raise BadInput(
                f"policy.outputs is {', '.join(self._output_keys)}: "
                f"choose from the server's {', '.join(keys['action'])}"
            )
        return {name: inputs[name] for name in [*prompts, *required]} if required else inputs

    def _call_endpoint(
        self, endpoint: str, data: object = None, timeout_s: float | None = None
    ) -> Any:
        if self._socket is None:
            self._socket = zmq.Context.instance().socket(zmq.REQ)
            self._socket.connect(self._address)
        request = {"endpoint": endpoint, "data": data, "api_token": self._api_token}
        request = {key: value for key, value in request.items() if value is not None}
        self._socket.send(msgpack.packb(request, default=self._encode_array))
        if not self._socket.poll(round(MS_PER_S * (timeout_s or self._spec.timeout))):
            self.close()  # A REQ socket that has missed its reply cannot send again.
            raise build_timeout_fault(self._spec)
        try:
            response = msgpack.unpackb(self._socket.recv(), object_hook=_decode_array)
        except (EOFError, KeyError, TypeError, ValueError) as error:
            raise PolicyFault(f"the server's reply is not GR00T's msgpack: {error!r}") from None
        if isinstance(response, dict) and "error" in response:
            raise PolicyFault(f"the server raised an error: {response['error']}")
        return response


def _encode_as_npy(array: np.ndarray) -> dict[Any, Any]:
    file = io.BytesIO()
    np.save(file, array)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def _encode_as_msgpack_numpy(array: np.ndarray) -> dict[Any, Any]:
    layout = {b"type": array.dtype.str, b"kind": b"", b"shape": array.shape}
    return {b"nd": True, b"data": array.tobytes(), **layout}


def _decode_array(value: dict[Any, Any]) -> Any:
    """Decode both encodings. The msgpack-numpy package is unsafe: it unpickles object arrays."""
    if "__ndarray_class__" in value:
        return np.load(io.BytesIO(value["as_npy"]), allow_pickle=False)
    if b"nd" in value:
        return np.frombuffer(value[b"data"], value[b"type"]).reshape(value.get(b"shape", ()))
    return value
