"""The client, against a real worker process that runs no ROS node."""

import os
from contextlib import closing

import pytest

from robogate_ros.domain.errors import Refused
from robogate_ros.monitoring.client import MonitorClient, MonitorRestarted
from robogate_ros.monitoring.config import CellState, MonitorConfig
from robogate_ros.monitoring.events import TrialContext, TrialStarted
from tests.monitoring.idle_arm import PROFILE, SPEC


class CrashingMonitorService:
    def __init__(self, channel):
        self.channel = channel

    def start_trial(self, context):
        self.channel.send_notification(CellState(""))
        self.channel.send_notification(TrialStarted(context.trial_id))

    def latch_stop(self, reason):
        raise Refused(reason)

    def clear_latch(self):
        os._exit(1)


def run_crashing_monitor(channel, config):
    while True:
        channel.handle_request(CrashingMonitorService(channel))


def exit_at_startup(channel, config):
    os._exit(7)


def test_client_restarts_a_dead_monitor_and_keeps_its_events(tmp_path):
    config = MonitorConfig(SPEC, PROFILE, tmp_path)
    with closing(MonitorClient(config, run_crashing_monitor)) as client:
        client.start_trial(TrialContext(1, {}))
        assert not client.cell_state.input_fault
        with pytest.raises(Refused, match="not now"):
            client.latch_stop("not now")
        with pytest.raises(Refused, match="restarted"):
            client.clear_latch()
        assert client.cell_state == CellState()
        client.start_trial(TrialContext(2, {}))
        assert client.poll_events() == [TrialStarted(1), MonitorRestarted(), TrialStarted(2)]


def test_client_does_not_restart_a_monitor_that_cannot_start(tmp_path):
    client = MonitorClient(MonitorConfig(SPEC, PROFILE, tmp_path), exit_at_startup)
    with closing(client), pytest.raises(ChildProcessError, match=r"could not start.*exit code 7"):
        client.finish_trial()
