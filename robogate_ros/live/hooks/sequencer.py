"""Runs the hooks of each trial in order: load_policy, setup_trial, run_policy, reset_cell."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.checkpoint_specs import find_checkpoint_path
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.hooks import HookName, HooksSection
from robogate_ros.domain.trial import Trial
from robogate_ros.live.hooks.config import POLICY_HOOKS, HookConfig
from robogate_ros.live.hooks.pause_controller import PauseController
from robogate_ros.live.hooks.policy_run import PolicyRun
from robogate_ros.live.hooks.runner import HookCall, HookResult, HookRunner
from robogate_ros.live.hooks.supervisor import TERMINATED_ERROR
from robogate_ros.live.results import ResultMessage
from robogate_ros.live.state_machine import TrialStateMachine

MAX_ATTEMPTS = 3  # Consecutive failures of one hook, after which the cell pauses.
RETRY_DELAY_S = 1.0
READY_TIMEOUT_S = 60.0  # How long a prepared trial waits for the cell's signals.


class HookSequencer:
    """Takes the operator's place in the trial loop. No method waits for a hook, except `close`.

    Args:
        machine: The trial loop, which has not proposed a trial yet.
        config: The hooks.

    Attributes:
        pauses: Pauses the cell and notifies a person.
        step_time: When a hook last started or ended, in seconds on the monotonic clock.
    """

    def __init__(self, machine: TrialStateMachine, config: HookConfig) -> None:
        experiment = machine.experiment
        self._reloads_policy = getattr(experiment, "reloads_policy", len(experiment.campaigns) > 1)
        # An error that ends a comparison may name the policy of one trial. A policy that stays
        # loaded would be known for many.
        runner = HookRunner(config, hides_errors=config.can_pause or not self._reloads_policy)
        self._machine, self._config, self._runner = machine, config, runner
        self._hooks = config.cell_hooks
        machine.attach_hooks(self._hooks.run_policy is not None)
        self.pauses = PauseController(machine, config, self._runner)
        self.step_time = time.monotonic()
        self._call: HookCall | None = None  # load_policy, setup_trial or reset_cell.
        self._run: PolicyRun | None = None
        # Values of `machine.offer_count`: the offers for which each step was last done.
        self._called_offer = self._loaded_offer = self._prepared_offer = 0
        self._loaded_campaign: Campaign | None = None
        # The trial that has used the cell since its reset. An earlier process may have left one.
        trial_ids = machine.experiment.trial_ids
        self._unreset_trial_id = trial_ids[-1] if trial_ids else None
        self._failure_counts: Counter[HookName] = Counter()
        self._retry_time, self._failure_notice = 0.0, ""
        self._ready_deadline: float | None = None
        self._is_ending = False

    @property
    def notice(self) -> str:
        """The failure of a hook that is being tried again, or of a notification, or ""."""
        return self._failure_notice or self.pauses.notification_error

    @property
    def running_hook(self) -> str:
        """The name of the hook that is running, other than `notify`, or ""."""
        if self._run and not self._run.has_policy_ended:
            return "run_policy"
        return self._call.name if self._call else ""

    @property
    def is_busy(self) -> bool:
        """Whether a hook is running, or the cell has yet to be reset."""
        is_reset_due = self._hooks.reset_cell and self._is_reset_due() and not self.pauses.reason
        return bool(self._call or self._run or is_reset_due)

    def end_sequence(self) -> None:
        """Prepare no further trial. A running one ends as usual, and the cell is reset."""
        self._is_ending = True

    def poll_hooks(self) -> bool:
        """Apply the results of the hooks that have ended, and return whether anything changed."""
        previous_state = self._get_state()
        self.pauses.poll_requests()
        if self._run and self._run.poll_completion():
            run, self._run = self._run, None
            self._loaded_offer = 0 if run.has_failed else self._loaded_offer
            if run.pause_reason:
                self.pauses.pause_cell(run.pause_reason)
        if self._call and (result := self._runner.poll_result(self._call)):
            name, self._call = self._call.name, None
            self._apply_result(name, result)
        if has_changed := self._get_state() != previous_state:
            self.step_time = time.monotonic()
        return has_changed

    def start_due_hook(self) -> None:
        """Pause if the records require it. Otherwise start the next hook or the trial, if due."""
        machine = self._machine
        self.pauses.check_causes()
        if self.pauses.reason:
            self._interrupt_sequence()
        elif not self._call and not self._run and time.monotonic() >= self._retry_time:
            self._start_next_step()
        if not self._is_ending:
            machine.set_hold_reason(self.pauses.reason)

    def close(self, error: BaseException | None = None) -> None:
        """End every hook, after a last notification.

        Args:
            error: The exception that ends the agent, if any.
        """
        try:
            if self._run:
                self._run.close()
            if self._call:
                self._call.terminate_processes()
            if isinstance(error, Exception):
                self.pauses.send_notification("error", f"the agent has exited: {error}")
            elif self._is_ending and self._machine.phase != "finished":
                self.pauses.send_notification("ended", self._machine.hold_reason)
            self.pauses.flush_notifications()
        finally:
            self._runner.close()

    def _get_state(self) -> tuple[object, ...]:
        return self._call, self._run, self.running_hook, self.pauses.reason, self.notice

    def _interrupt_sequence(self) -> None:
        """A person may change anything in a paused cell, so the trial is then prepared anew."""
        if self._call and self._call.name != "load_policy":
            self._call.terminate_processes()
        self._called_offer = self._loaded_offer = self._prepared_offer = 0
        self._failure_counts.clear()
        self._failure_notice, self._ready_deadline = "", None
        self._machine.set_preparation("preparing")

    def _is_reset_due(self) -> bool:
        machine = self._machine
        # An agent that has no trial to offer does not move the arm.
        if self._unreset_trial_id is None or machine.is_trial_started or not machine.offer_count:
            return False
        is_offered = machine.current_trial is not None and not self._is_ending
        return not (is_offered and self._prepared_offer == machine.offer_count)

    def _start_next_step(self) -> None:
        machine, trial = self._machine, self._machine.current_trial
        if trial and machine.is_trial_started:  # A person or a sequencer has started it.
            self._start_policy(trial)
            return
        if self._unreset_trial_id is not None and self._is_reset_due():
            if self._hooks.reset_cell:
                self._call = self._start_hook(
                    "reset_cell", machine.get_trial(self._unreset_trial_id)
                )
                return
            self._unreset_trial_id = None
        if trial is None or machine.phase == "paused":
            return
        if self._hooks.load_policy and not self._is_policy_loaded(trial):
            machine.set_preparation("loading")
            self._loaded_offer, self._loaded_campaign = 0, machine.experiment.reveal(trial.id)[0]
            self._call = self._start_hook("load_policy", trial)
        elif self._hooks.setup_trial and self._prepared_offer != machine.offer_count:
            machine.set_preparation("preparing")
            self._call, self._unreset_trial_id = self._start_hook("setup_trial", trial), trial.id
        else:
            self._prepared_offer, self._unreset_trial_id = machine.offer_count, trial.id
            machine.set_preparation(None)
            self._start_trial(trial)

    def _is_policy_loaded(self, trial: Trial) -> bool:
        """A blind experiment may load before each trial: a missing delay would show a repeat."""
        experiment = self._machine.experiment
        if self._reloads_policy:
            return self._loaded_offer == self._machine.offer_count
        return self._loaded_offer > 0 and self._loaded_campaign is experiment.reveal(trial.id)[0]

    def _start_trial(self, trial: Trial) -> None:
        """Start the prepared `trial` if a hook runs its policy. Pause if the cell stays unready."""
        machine = self._machine
        refusal = machine.monitor.cell_state.input_fault
        if self._hooks.run_policy and not refusal:
            try:
                machine.start_trial()
            except (Refused, OSError) as error:
                refusal = str(error)
            else:
                self._start_policy(trial)
        if not refusal or not self._config.can_pause:
            self._ready_deadline = None
        elif self._ready_deadline is None:
            self._ready_deadline = time.monotonic() + READY_TIMEOUT_S
        elif time.monotonic() >= self._ready_deadline:
            self.pauses.pause_cell(
                f"trial {trial.id} could not start for {READY_TIMEOUT_S:g} s: {refusal}"
            )

    def _start_policy(self, trial: Trial) -> None:
        if self._hooks.run_policy:
            timeout_s = self._get_section(trial).get_timeout_s("run_policy")
            call = self._start_hook("run_policy", trial)
            self._run = PolicyRun(self._machine, self._runner, call, timeout_s)

    def _get_section(self, trial: Trial) -> HooksSection:
        experiment = self._machine.experiment
        return self._config.sections[experiment.campaigns.index(experiment.reveal(trial.id)[0])]

    def _start_hook(self, name: HookName, trial: Trial) -> HookCall:
        spec = self._machine.experiment.reveal(trial.id)[0].spec
        space = self._machine.spec.space
        values: dict[str, Any] = {
            "trial_id": trial.id,
            "purpose": trial.purpose,
            "seed": trial.seed,
            "item": space.item_name(trial.conditions, trial.seed),
            "conditions": trial.conditions if name == "setup_trial" else trial.actual_conditions,
        }
        if name in POLICY_HOOKS:
            path = find_checkpoint_path(spec.policy)
            values |= {"policy": spec.policy.name, "checkpoint": path and str(path)}
        elif name == "reset_cell":
            values |= {"outcome": trial.outcome, "failure_mode": trial.failure_mode}
        self._called_offer, self.step_time = self._machine.offer_count, time.monotonic()
        return self._runner.start_hook(
            name, values, self._get_section(trial) if name in POLICY_HOOKS else None
        )

    def _apply_result(self, name: HookName, result: HookResult) -> None:
        failure = result.message
        if result.error == TERMINATED_ERROR and not self._called_offer:  # A pause ended it.
            return
        if name == "setup_trial" and not failure and not result.pause_reason:
            failure = self._store_achieved(result.achieved)
        if failure and not self._config.can_pause:
            raise BadInput(failure)
        if failure:
            self._failure_counts[name] += 1
            self._retry_time, self._failure_notice = time.monotonic() + RETRY_DELAY_S, failure
        else:
            self._complete_step(name)
        if result.pause_reason and self._config.can_pause:
            self.pauses.pause_cell(result.pause_reason)
        elif self._failure_counts[name] >= MAX_ATTEMPTS:
            self.pauses.pause_cell(f"{MAX_ATTEMPTS} times in a row, {failure}")

    def _complete_step(self, name: HookName) -> None:
        self._failure_counts.pop(name, None)
        self._failure_notice = self._failure_notice if self._failure_counts else ""
        if name == "load_policy":
            self._loaded_offer = self._called_offer
        elif name == "setup_trial":
            self._prepared_offer = self._called_offer
        else:
            self._unreset_trial_id = None

    def _store_achieved(self, achieved: Any) -> str:
        """Store what `setup_trial` has reported, and return why that failed, or ""."""
        trial = self._machine.current_trial
        if (
            trial is None
            or self._called_offer != self._machine.offer_count
            or achieved == trial.achieved
        ):
            return ""
        try:
            if not isinstance(achieved, Mapping):
                raise BadInput(
                    f'it should be an object, as in {{"mass": 0.31}}, got {achieved!r:.80}'
                )
            self._machine.submit_result(ResultMessage(trial.id, "setup", achieved=dict(achieved)))
        except (BadInput, OSError) as error:
            return f"hooks.setup_trial reported `achieved` values that were not stored: {error}"
        return ""
