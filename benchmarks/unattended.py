"""examples/machine_tending on the simulator, through ROS 2, with its hooks and no key press.

The campaign runs twice with one seed, with standard input closed. The baseline is the run that
nothing interrupts. In the other, the agent gets SIGKILL while the policy of trial 150 runs, and
the same command is started again. A pause or a request for a label would end a run as UNDECIDED.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign

SPEC_PATH = Path(__file__).parents[1] / "examples/machine_tending/tending.yaml"
MIN_TRIAL_COUNT, KILLED_TRIAL_ID = 300, 150
PROGRESS_TIMEOUT_S = 120.0
EXIT_TIMEOUT_S = 15.0
POLL_PERIOD_S = 0.02


def run_agent(output_directory, killed_trial_id=None):
    """Run `robogate live` until it exits or stalls. Return the processes that survive a kill."""
    command = [sys.executable, "-m", "robogate_ros", "live", SPEC_PATH, "--sim", "--seed", "1"]
    log_path = output_directory / "hooks.log"
    streams = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    with psutil.Popen([*command, "--out", output_directory], **streams) as agent:
        start_time = time.time()
        while agent.poll() is None:
            time.sleep(POLL_PERIOD_S if killed_trial_id else 1.0)
            progress_time = log_path.stat().st_mtime if log_path.exists() else 0.0
            if time.time() > max(start_time, progress_time) + PROGRESS_TIMEOUT_S:
                agent.terminate()
            elif killed_trial_id and (processes := find_trial_processes(agent, killed_trial_id)):
                agent.kill()
                alive = psutil.wait_procs(processes, EXIT_TIMEOUT_S)[1]
                return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    return []


def find_trial_processes(agent, trial_id):
    """Return the agent's descendants if the `run_policy` hook of `trial_id` is one of them."""
    expected = {"ROBOGATE_HOOK": "run_policy", "ROBOGATE_TRIAL_ID": str(trial_id)}
    with suppress(psutil.Error):
        if any(child.environ().items() >= expected.items() for child in agent.children()):
            return agent.children(recursive=True)
    return []


def summarize_run(output_directory):
    campaign = Campaign.read(output_directory)
    trials = [(json.dumps(trial.conditions), trial.outcome) for trial in campaign.trials]
    unattended_count = sum(trial.source == "detector" for trial in campaign.trials)
    return campaign.verdict().decision, trials, unattended_count


def main():
    with tempfile.TemporaryDirectory() as temporary_directory:
        plain_directory, killed_directory = (Path(temporary_directory, name) for name in "ab")
        start_time = time.monotonic()
        run_agent(plain_directory)
        duration_s = time.monotonic() - start_time
        survivors = run_agent(killed_directory, KILLED_TRIAL_ID)
        interrupted_trial = Campaign.read(killed_directory).trials[-1]
        assert (interrupted_trial.id, interrupted_trial.state) == (KILLED_TRIAL_ID, "started")
        run_agent(killed_directory)
        decision, trials, unattended_count = summarize_run(plain_directory)
        resumed_decision, resumed_trials, _ = summarize_run(killed_directory)
    equal_count = sum(a == b for a, b in zip(trials, resumed_trials, strict=False))
    figures = [
        BenchmarkFigure(
            "Trials that the PLC decided, with no key press",
            f"{unattended_count} of {len(trials)}, to {decision}",
            f"{MIN_TRIAL_COUNT}, to a verdict",
            unattended_count >= MIN_TRIAL_COUNT and decision != "UNDECIDED",
        ),
        BenchmarkFigure(
            "Verdict after a kill and a restart",
            f"{resumed_decision} in {len(resumed_trials)} trials, {equal_count} of them identical",
            "the same verdict",
            resumed_decision == decision != "UNDECIDED",
            f"{decision} in {len(trials)} trials",
        ),
        BenchmarkFigure("Processes that outlive the kill", str(len(survivors)), "0", not survivors),
        BenchmarkFigure("Wall time a trial, with three hooks", f"{duration_s / len(trials):.2f} s"),
    ]
    publish_figures("unattended", figures)


if __name__ == "__main__":
    main()
