"""Access control, byte ranges and invalid requests, on a server of the test's own."""

import json

import pytest

from robogate_ros import BadInput
from robogate_ros.report.review.server import ReviewServer
from tests.report.review.reviewed_campaign import (
    add_clip,
    run_trials,
    send_request,
    serve_directory,
)


@pytest.fixture
def server(campaign, tmp_path):
    run_trials(campaign, "unsure")
    add_clip(campaign, 1, tmp_path)
    with serve_directory(campaign.directory) as server:
        yield server


def build_label(server):
    version = json.loads(send_request(server, "/api/trials/1")[2])["version"]
    return {"outcome": "success", "version": version}


def test_every_path_needs_the_token_the_host_and_the_origin(server, campaign):
    assert server.server_address[0] == "127.0.0.1"
    port = server.server_port
    requests = [(path, None) for path in ("/", "/api/overview", "/api/trials", "/clips/1/0")]
    requests += [("/api/trials/1", None), ("/api/trials/1", build_label(server))]
    for path, body in requests:
        for options in (
            {"token": ""},
            {"token": server.token[:-1]},
            {"token": "%C3%A9"},
            {"Host": f"other.invalid:{port}"},
            {"Origin": "http://other.invalid"},
            {"Origin": f"http://127.0.0.1:{port + 1}"},
            {"Origin": "null"},
        ):
            status, _, content = send_request(server, path, body, **options)
            assert (status, set(json.loads(content))) == (403, {"error"})
            assert server.token.encode() not in content
    campaign.refresh()
    assert campaign.trial(1).awaits_label
    for path, body in requests:
        headers = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
        assert send_request(server, path, body, **headers)[0] == 200


def test_clip_is_served_in_byte_ranges(server, campaign):
    (path,) = (campaign.directory / "recordings").iterdir()
    clip, size = path.read_bytes(), path.stat().st_size
    for header, expected in {
        "": (200, None, clip),
        "bytes=0-1": (206, f"bytes 0-1/{size}", clip[:2]),
        "bytes=100-": (206, f"bytes 100-{size - 1}/{size}", clip[100:]),
        "bytes=-5": (206, f"bytes {size - 5}-{size - 1}/{size}", clip[-5:]),
        f"bytes=7-{2 * size}": (206, f"bytes 7-{size - 1}/{size}", clip[7:]),
        f"bytes={size}-": (416, f"bytes */{size}", b""),
        "bytes=0-1,5-6": (200, None, clip),
    }.items():
        status, headers, content = send_request(server, "/clips/1/0", Range=header)
        assert (status, headers["Content-Range"], content) == expected
        assert headers["Content-Type"] == "video/webm"


def test_only_clips_are_served_from_the_directory(server, campaign):
    (campaign.directory / "recordings/trial-000001.link.webm").symlink_to("../campaign.db")
    for path in ("/clips/1/1", "/clips/1/2", "/clips/2/0", "/clips/1/../../campaign.db", "/x"):
        assert send_request(server, path)[0] == 404


def test_invalid_label_is_refused_with_its_cause(server, campaign):
    label = build_label(server)
    for body, expected_status, message in (
        ("{", 400, "Invalid JSON"),
        (label | {"outcome": "passed"}, 400, "outcome: Input should be"),
        (label | {"reason": "x" * 2001}, 400, "at most 2000 characters"),
        (label | {"reason": "x" * 20_000}, 400, "Content-Length of at most 16384"),
        (label | {"failure_mode": "drop"}, 409, "a success cannot have the failure mode"),
        (label | {"outcome": "failure", "failure_mode": "dorp"}, 409, "did you mean 'drop'"),
    ):
        status, _, content = send_request(server, "/api/trials/1", body)
        assert status == expected_status
        assert message in json.loads(content)["error"]
    campaign.refresh()
    assert campaign.trial(1).awaits_label


def test_port_in_use_is_refused(server):
    with pytest.raises(BadInput, match="choose another with --port"):
        ReviewServer(server.source, server.server_port)
