import json
import socket
from pathlib import Path

import pytest

from robogate_ros.domain.errors import BadInput, Refused
from sim_bridge import control_socket
from sim_bridge.control_socket import MAX_REQUEST_BYTES, open_control_server

SOCKET_PATH = Path("cell.sock")  # relative, since a socket's path has at most 107 bytes


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def connection():
    with open_control_server(SOCKET_PATH) as server, socket.socket(socket.AF_UNIX) as client:
        assert server.poll_request() is None
        client.connect(str(SOCKET_PATH))
        yield server, client


def test_request_may_arrive_in_pieces_and_end_with_half_close(connection):
    server, client = connection
    client.sendall(b'{"command": "setup", "trial_id": 4, ')
    assert server.poll_request() is None
    client.sendall(b'"conditions": {"mass": 0.5, "shape": "box"}, "seed": 7}')
    client.shutdown(socket.SHUT_WR)
    request = server.poll_request()
    assert (request.conditions, request.seed) == ({"mass": 0.5, "shape": "box"}, 7)
    assert not server.has_client_closed()
    server.send_response()
    assert json.loads(client.recv(100)) == {"ok": True}


def test_closed_client_is_detected_and_needs_no_answer(connection):
    server, client = connection
    client.sendall(b'{"command": "run"}\n')
    assert server.poll_request().command == "run"
    client.close()
    assert server.has_client_closed()
    server.send_response()
    assert server.poll_request() is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"run\n", "Invalid JSON"),
        (b'{"command": "fly"}\n', "command: Input should be 'setup'"),
        (b'{"command": "setup", "seed": -1}\n', "seed"),
        (b" " * (MAX_REQUEST_BYTES + 1), "at most 65536 bytes"),
        (b"{", "within"),
    ],
    ids=["text", "command", "seed", "length", "timeout"],
)
def test_invalid_request_is_answered_with_error(connection, monkeypatch, line, message):
    monkeypatch.setattr(control_socket, "REQUEST_TIMEOUT_S", 0)
    server, client = connection
    client.sendall(line)
    assert server.poll_request() is None
    response = json.loads(client.recv(1000))
    assert response["ok"] is False and message in response["error"]


def test_stale_socket_is_replaced_but_live_socket_or_file_is_kept():
    with socket.socket(socket.AF_UNIX) as killed_listener:
        killed_listener.bind(str(SOCKET_PATH))
    with open_control_server(SOCKET_PATH):
        assert SOCKET_PATH.stat().st_mode & 0o777 == 0o600
        with pytest.raises(Refused, match="in use"), open_control_server(SOCKET_PATH):
            pass
        assert SOCKET_PATH.is_socket()
    SOCKET_PATH.write_text("notes")
    with pytest.raises(BadInput, match="new file"), open_control_server(SOCKET_PATH):
        pass
    assert SOCKET_PATH.read_text() == "notes"
