"""`robogate operate` on a pseudo-terminal, beside a running agent."""

import os
import pty
import termios

import pytest

from robogate_ros import Campaign


@pytest.fixture
def pseudo_terminal():
    descriptors = pty.openpty()
    yield descriptors
    for descriptor in descriptors:
        os.close(descriptor)


def test_console_operates_a_campaign(start_robogate, probe, write_spec, pseudo_terminal, tmp_path):
    spec, directory = write_spec(gate={"success_rate": 0.92}), tmp_path / "run"
    keyboard, terminal = pseudo_terminal
    original_settings = termios.tcgetattr(terminal)
    console = start_robogate("operate", stdin=terminal)
    console.wait_for_output("Waiting for the agent")
    agent = start_robogate(
        "live", spec, "--out", directory, "--sim", "--trials", "manual", "--pace", "fast"
    )

    def press_keys(keys, expected_output):
        os.write(keyboard, keys.encode())
        console.wait_for_output(expected_output)

    def run_trial(trial_id):
        probe.start_trial_with(lambda: os.write(keyboard, b" "), trial_id)
        console.wait_for_output(f"trial {trial_id} started")
        agent.wait_for_output(f"In the simulator, trial {trial_id} was a success")

    console.wait_for_output("Trial 1 (certify): set this up")
    press_keys("s", "Trial 1 has not started")
    press_keys("\x1b[Aemass=0.33\r", "set up as 0.33 kg")
    run_trial(1)
    press_keys("f3", "Last, trial 1: failure (drop)")
    if Campaign.read(directory).trial(1).monitor_outcome == "success":  # Void after a stall.
        console.wait_for_output("DISAGREES")
    press_keys("usmisread\r", "Last, trial 1: success; misread")
    press_keys("k", "Trial 3 (certify): set this up")
    press_keys("u\r", "Trial 2: on offer again")
    probe.wait_for_state("result.count", "5")
    run_trial(2)
    press_keys("v", "Last, trial 2: void; voided")
    press_keys("k", "Trial 3: skipped")
    press_keys("a", "nothing waits to be accepted")
    press_keys("c", "no stop was latched")
    run_trial(4)
    press_keys("emass=0.21\rm", "Last, trial 4")

    campaign = Campaign.read(directory)
    first, second, third = campaign.trials[:3]
    assert (first.outcome, first.corrections, first.achieved) == ("success", 1, {"mass": 0.33})
    assert (second.state, second.outcome, third.state) == ("finished", "void", "skipped")
    assert first.monitor_outcome and campaign.trial(4).achieved == {"mass": 0.21}

    waiting_count = console.output.count("Waiting for the agent")
    agent.send_interrupt()
    probe.wait_until(lambda: console.output.count("Waiting for the agent") > waiting_count)
    os.write(keyboard, b"q")
    assert console.wait_for_exit() == 0
    assert termios.tcgetattr(terminal) == original_settings
