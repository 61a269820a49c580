"""A live driver whose hooks are shell scripts that log their calls."""

import json

from robogate_ros import Selection
from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.comparison import Comparison
from robogate_ros.domain.hooks import HOOK_NAMES
from robogate_ros.live.driver import LiveDriver
from robogate_ros.live.hooks.config import build_hook_config
from robogate_ros.live.state_machine import TrialStateMachine
from tests.live.driver_rig import RecordingTransport
from tests.live.scripted_monitor import SPEC, ScriptedMonitor
from tests.system.polling import wait_until

# It logs its standard input, and then runs the lines that the test has given for this hook.
SCRIPT = '#!/bin/sh\ncat >> calls.jsonl\n[ ! -e "$ROBOGATE_HOOK.sh" ] || . "./$ROBOGATE_HOOK.sh"\n'
BLOCK = "until [ -e release ]; do sleep 0.01; done"  # Until the test calls `release_hook`.


class ScriptedCell:
    def __init__(self, directory):
        self.directory, self.output_directory = directory, directory / "run"
        self.driver = self.monitor = self.experiment = self.transport = None
        (directory / "hook.sh").write_text(SCRIPT)
        (directory / "hook.sh").chmod(0o755)
        (directory / "calls.jsonl").touch()

    def start_agent(self, names=HOOK_NAMES, policies=("act",), has_cycle=False, hooks=(), **keys):
        """Start or restart the agent, with the hooks `names` and the further spec `keys`."""
        self.close()
        section = dict.fromkeys(names, "./hook.sh") | {"directory": str(self.directory)}
        specs = [
            SPEC.replace(policy=name, hooks=section | dict(hooks), **keys) for name in policies
        ]
        if len(specs) > 2:
            self.experiment = Selection.open(self.output_directory, specs, budget=60, seed=1)
        else:
            open_experiment = Campaign.open if len(specs) == 1 else Comparison.open
            self.experiment = open_experiment(self.output_directory, *specs, seed=1)
        self.monitor, self.transport = ScriptedMonitor(), RecordingTransport()
        machine = TrialStateMachine(self.experiment, self.monitor, has_cycle)
        config = build_hook_config(specs, self.output_directory)
        self.driver = LiveDriver(machine, self.transport, hooks=config)

    def set_script(self, name, text):
        (self.directory / f"{name}.sh").write_text(text)

    def release_hook(self):
        (self.directory / "release").touch()

    def read_calls(self, name=None):
        """Return the input of each call of the hook `name`, or of all hooks but `notify`."""
        lines = (self.directory / "calls.jsonl").read_text().splitlines()
        calls = [json.loads(line) for line in lines]
        return [call for call in calls if call["hook"] == name or not (name or "event" in call)]

    def list_steps(self):
        return [
            f"{call['hook'].partition('_')[0]} {call['trial_id']}" for call in self.read_calls()
        ]

    def run_until(self, condition):
        def run_steps():
            for _ in range(2):
                self.driver.run_step()
            return condition()

        wait_until(run_steps)

    def run_until_state(self, key, value):
        self.run_until(lambda: self.driver.state.get(key) == value)

    def run_until_paused(self):
        """Return the reason, once the hooks have ended and a person has been notified of it."""

        def is_paused():
            state, notifications = self.driver.state, self.read_calls("notify")
            is_notified = notifications and notifications[-1]["message"] in state["campaign.pause"]
            return is_notified and state["trial.phase"] == "paused" and not state["trial.hook"]

        self.run_until(is_paused)
        return self.driver.state["campaign.pause"]

    def close(self):
        if self.driver:
            self.driver.close()
            self.experiment.close()
