import socket

import pytest

from robogate_ros import Spec

CONDITIONS = {"mass": {"range": [0.1, 0.3]}}


@pytest.fixture
def build_policy_spec(tmp_path, monkeypatch):
    """`build_policy_spec(policy, robot=...)`, with relative paths starting in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    return lambda policy, **keys: Spec.from_dict(
        {"policy": policy, "conditions": CONDITIONS, **keys}
    )


@pytest.fixture
def unused_address():
    """A loopback port that this process has reserved, and on which nothing listens."""
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved_socket.getsockname()[1]}"
