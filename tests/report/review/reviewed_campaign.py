"""Hardware campaigns with trials to review, and a server for them."""

import json
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from threading import Thread

from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.recordings.archive import write_clips
from robogate_ros.recordings.file_names import format_trial_name
from robogate_ros.recordings.video.window import RecordingWindow
from robogate_ros.report.review.experiment_source import ExperimentSource, open_experiment
from robogate_ros.report.review.server import ReviewServer
from tests.recordings.video.camera_messages import EPOCH_NS, fill_spool
from tests.report.synthetic_campaign import build_assessment, build_spec

MARKUP = '<img src=x onerror="document.title=1"></script>'
_COLLISION = SafetyViolation("collision", "the tool ran into something", 1.0, is_inferred=True)
ASSESSMENTS = {
    "success": build_assessment(3.0),
    "drop": build_assessment(0.5),
    "unsure": replace(build_assessment(1.1), needs_label=True, doubt=MARKUP, cause="set down"),
    "collision": replace(
        build_assessment(0.5), failure_mode="collision", needs_label=True, breaches=(_COLLISION,)
    ),
}


def build_hardware_spec(**overrides):
    return build_spec(evidence="hardware", explore={"trials": 0}, **overrides)


def run_trials(experiment, *kinds):
    for kind in kinds:
        trial = experiment.propose(accept=True)
        experiment.start(trial.id)
        experiment.record(trial.id, assessment=ASSESSMENTS[kind])


def add_clip(campaign, trial_id, scratch_directory):
    """Give the trial a clip of 3 s, whose frame at time t shows the number 10 + 25 t."""
    start_ns = EPOCH_NS + 400_000_000
    window = RecordingWindow(start_ns, start_ns + 3 * 10**9, 3.0, start_ns)
    spool = fill_spool(scratch_directory, range(90))
    write_clips(campaign.directory / "recordings", format_trial_name(trial_id), spool, window)
    spool.path.unlink()


@contextmanager
def serve_directory(directory):
    with (
        open_experiment(directory) as experiment,
        ReviewServer(ExperimentSource(experiment)) as server,
    ):
        Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def send_request(server, path, body=None, token=None, **headers):
    """Return the status, the headers and the content of the response."""
    connection = HTTPConnection(*server.server_address, timeout=30)
    try:
        url = f"{path}?token={server.token if token is None else token}"
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", url, content, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()
    finally:
        connection.close()
