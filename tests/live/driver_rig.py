"""A transport that records what is published, and requests to a live driver."""

from robogate_ros.live.transport import NullTransport
from robogate_ros.recordings.decoding.raw import RawBatch
from tests.live.scripted_monitor import SPEC

SPECS = SPEC.replace(policy="act-40k"), SPEC.replace(policy="act-80k")
IDENTIFYING_WORDS = ("act-", "baseline", "candidate")
RECORDING = [RawBatch("/robogate/done", "std_msgs/msg/Bool", [b"\0\1\0\0\1"], [1])]


class RecordingTransport(NullTransport):
    def __init__(self):
        self.messages = []

    def publish_status(self, topic, text, values):
        self.messages.append((topic, text, dict(values)))

    def get_latest_values(self, topic):
        return next(values for name, _, values in reversed(self.messages) if name == topic)


def send_request(driver, method):
    response = driver.handle_request(method)
    driver.run_step()
    return response


def send_result(driver, trial_id, outcome, **values):
    driver.handle_result({"trial_id": str(trial_id), "outcome": outcome, **values})
    driver.run_step()
    return driver.state["result.refusal"]


def run_trial(driver, outcome="success"):
    trial_id = driver.state["trial_id"]
    assert send_request(driver, driver.machine.start_trial) == (True, f"trial {trial_id} started")
    assert not send_result(driver, trial_id, outcome)


def get_current_campaign(driver):
    return driver.machine.experiment.reveal(driver.state["trial_id"])[0]
