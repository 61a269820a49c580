from contextlib import ExitStack

import pytest

from robogate_ros.campaign.comparison import Comparison
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.state_machine import TrialStateMachine
from tests.live.driver_rig import (
    SPECS,
    RecordingTransport,
)
from tests.live.scripted_monitor import ScriptedMonitor


@pytest.fixture
def transport():
    return RecordingTransport()


@pytest.fixture
def open_driver(tmp_path, transport):
    """`open_driver()`: a driver that starts or resumes the comparison in `tmp_path`."""
    with ExitStack() as stack:

        def create_driver(experiment=None, hooks=None, auto_segment=False):
            experiment = stack.enter_context(
                experiment or Comparison.open(tmp_path, *SPECS, seed=1)
            )
            machine = TrialStateMachine(experiment, ScriptedMonitor(), auto_segment)
            driver = LiveDriver(machine, transport, max_recording_bytes=10**6, hooks=hooks)
            stack.enter_context(driver)
            driver.publish_state()
            return driver

        yield create_driver
