"""A client of openpi's policy server: msgpack over a WebSocket.

The server first sends a metadata map, then responds to each observation with one binary frame.
A text frame holds the traceback of an error, after which the server closes the connection.
"""

from contextlib import ExitStack
from typing import Any

import msgpack
import numpy as np
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect
from websockets.sync.connection import Connection

from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.domain.robot import Profile
from sim_bridge.policies.server_adapter import (
    RECOVERY_TIMEOUT_S,
    EmbodimentAdapter,
    InputMapping,
    build_connection_error,
    build_timeout_fault,
    read_api_key,
)
from sim_bridge.policy import ActionChunk, Observation, PolicyFault

MAX_RESPONSE_BYTES = 64 << 20

# The keys of openpi's own UR5 example, and of its DROID models, whose arm is a Franka.
UR_INPUTS: InputMapping = {
    "base_rgb": ("front",),
    "wrist_rgb": ("wrist",),
    "joints": ("joints",),
    "gripper": ("gripper",),
    "prompt": ("prompt",),
}
FRANKA_INPUTS: InputMapping = {
    "observation/exterior_image_1_left": ("front",),
    "observation/wrist_image_left": ("wrist",),
    "observation/joint_position": ("joints",),
    "observation/gripper_position": ("gripper",),
    "prompt": ("prompt",),
}


class OpenpiPolicy:
    """A policy that an openpi server runs."""

    def __init__(self, spec: PolicySpec, profile: Profile) -> None:
        """Connect to the server that `spec` names, for the robot `profile`."""
        inputs = spec.inputs or (FRANKA_INPUTS if profile.family == "franka" else UR_INPUTS)
        address = spec.address or "localhost:8000"
        self._spec = spec
        self._adapter = EmbodimentAdapter(spec, profile, inputs)
        self._uri = address if "://" in address else f"ws://{address}"
        self._exit_stack = ExitStack()
        self._socket: Connection | None = None
        self.cameras = self._adapter.cameras
        self._ensure_connected(spec.timeout)

    def ensure_ready(self) -> None:
        """Reconnect after a fault. Raises `BadInput` if the server is unreachable."""
        self._ensure_connected(RECOVERY_TIMEOUT_S)

    def reset(self, seed: int) -> None:
        """Ignore `seed`: the protocol has no reset."""

    def act(self, observation: Observation) -> ActionChunk:
        """Send `observation` to the server, and return its chunk."""
        socket = self._ensure_connected(RECOVERY_TIMEOUT_S)
        request = msgpack.packb(self._adapter.build_request(observation), default=_encode_array)
        try:
            socket.send(request)
            frame = socket.recv(self._spec.timeout)
        except (OSError, WebSocketException) as error:
            self.close()  # otherwise a late response would be matched to the next request
            if isinstance(error, TimeoutError):
                raise build_timeout_fault(self._spec) from None
            raise PolicyFault(f"the server broke the connection: {error}") from None
        if isinstance(frame, str):
            self.close()
            last_line = frame.strip().rpartition("\n")[2]
            raise PolicyFault(f"the server raised {last_line}")
        try:
            response = msgpack.unpackb(frame, object_hook=_decode_array)
        except (KeyError, TypeError, ValueError) as error:
            raise PolicyFault(f"the server's reply is not openpi's msgpack: {error!r}") from None
        output_keys = self._spec.outputs or ("actions",)
        return self._adapter.parse_response(response, output_keys, observation)

    def close(self) -> None:
        """Close the connection."""
        self._exit_stack.close()
        self._socket = None

    def _ensure_connected(self, timeout_s: float) -> Connection:
        if self._socket is None:
            key = read_api_key(self._spec)
            try:
                socket = self._exit_stack.enter_context(
                    connect(
                        self._uri,
                        additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
                        compression=None,
                        max_size=MAX_RESPONSE_BYTES,
                        open_timeout=timeout_s,
                        close_timeout=0.1,
                        ping_interval=None,  # the server cannot answer pings during inference
                        proxy=None,
                    )
                )
                socket.recv(timeout_s)
            except (OSError, ValueError, WebSocketException) as error:
                self.close()
                cause = str(error) or f"no metadata message within {timeout_s:g} s"
                raise build_connection_error(self._spec, self._uri, cause) from None
            self._socket = socket
        return self._socket


def _encode_array(array: np.ndarray) -> dict[bytes, Any]:
    layout = {b"dtype": array.dtype.str, b"shape": array.shape}
    return {b"__ndarray__": True, b"data": array.tobytes(), **layout}


def _decode_array(value: dict[Any, Any]) -> Any:
    if b"__ndarray__" in value:
        return np.frombuffer(value[b"data"], value[b"dtype"]).reshape(value[b"shape"])
    return value[b"data"] if b"__npgeneric__" in value else value
