"""The Unix socket on which hooks command the simulator's node: one JSON line in, and one out."""

import json
import select
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from robogate_ros.domain.errors import BadInput, Refused

MAX_REQUEST_BYTES = 65_536
REQUEST_TIMEOUT_S = 5.0  # from a client's connection to the end of its line


class ControlRequest(BaseModel):
    """One command. `conditions` and `seed` belong to `setup`, and further keys are ignored."""

    model_config = ConfigDict(frozen=True)

    command: Literal["setup", "run", "reset"]
    conditions: dict[str, bool | int | float | str] = Field(default_factory=dict)
    seed: int = Field(0, ge=0)


class ControlServer:
    """Serves one client at a time on `listener`, without ever blocking the driver's messages."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._client: socket.socket | None = None
        self._received = b""
        self._deadline = 0.0  # on the monotonic clock

    def poll_request(self) -> ControlRequest | None:
        """Return a client's request, which `send_response` must answer, or None if none is whole.

        An invalid request is answered here.
        """
        try:
            line = self._receive_line()
            return ControlRequest.model_validate_json(line) if line else None
        except BadInput as error:
            self.send_response(str(error))
        except ValidationError as error:
            first = error.errors()[0]
            self.send_response(f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}")
        return None

    def has_client_closed(self) -> bool:
        """Return whether the client of the current request can no longer be answered."""
        if self._client is None:
            return True
        poller = select.poll()
        poller.register(self._client, select.POLLHUP)
        return bool(poller.poll(0))

    def send_response(self, error: str = "") -> None:
        """Answer with success, or with a non-empty `error`, and close the connection."""
        if self._client is None:
            return
        response = {"ok": False, "error": error} if error else {"ok": True}
        with self._client, suppress(OSError):
            self._client.sendall(json.dumps(response).encode() + b"\n")
        self._client, self._received = None, b""

    def _receive_line(self) -> bytes:
        try:
            if self._client is None:
                self._client = self._listener.accept()[0]
                self._client.setblocking(False)
                self._deadline = time.monotonic() + REQUEST_TIMEOUT_S
            while b"\n" not in self._received and len(self._received) <= MAX_REQUEST_BYTES:
                self._received += self._client.recv(MAX_REQUEST_BYTES) or b"\n"
        except BlockingIOError:
            if self._client is None or time.monotonic() < self._deadline:
                return b""
        except ConnectionError:
            pass
        line, terminator, _ = self._received.partition(b"\n")
        if not terminator or not line or len(line) > MAX_REQUEST_BYTES:
            raise BadInput(
                f"expected one line of JSON, of at most {MAX_REQUEST_BYTES} bytes and within "
                f"{REQUEST_TIMEOUT_S:g} s, got {len(line)} bytes"
            )
        return line


@contextmanager
def open_control_server(path: Path) -> Iterator[ControlServer]:
    """Listen at `path` until the block ends. Only this user can connect.

    Raises:
        Refused: Another process listens at `path`.
        BadInput: No socket can be created there.
    """
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            _remove_stale_socket(path)
            listener.bind(str(path))
        except OSError as error:
            raise BadInput(
                f"--control-socket {path}: {error.strerror or error}; "
                "give a short path to a new file, in a directory that exists"
            ) from None
        server = ControlServer(listener)
        try:
            path.chmod(0o600)
            listener.listen()
            listener.setblocking(False)
            yield server
        finally:
            server.send_response("the simulator has stopped")
            path.unlink(missing_ok=True)


def _remove_stale_socket(path: Path) -> None:
    """Remove the socket of a simulator that was killed."""
    if not path.is_socket():
        return
    with socket.socket(socket.AF_UNIX) as client, suppress(ConnectionRefusedError):
        client.connect(str(path))
        raise Refused(f"--control-socket {path} is in use; stop that process, or give another path")
    path.unlink()
