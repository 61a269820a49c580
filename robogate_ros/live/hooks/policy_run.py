"""Follows one trial whose policy the `run_policy` hook runs, and stores how it ends."""

import time
from contextlib import suppress

from robogate_ros.domain.errors import Refused
from robogate_ros.domain.trial import HOOK_SOURCE
from robogate_ros.live.hooks.runner import HookCall, HookRunner
from robogate_ros.live.hooks.supervisor import START_ERROR, TERMINATED_ERROR
from robogate_ros.live.results import ResultMessage
from robogate_ros.live.state_machine import TrialStateMachine

REST_TIMEOUT_S = 10.0  # For the arm to stop after the policy has ended.


class PolicyRun:
    """The trial counts from before the hook starts, so nothing that the hook does can drop it.

    Args:
        machine: The trial loop, whose current trial has started.
        runner: The runner of `call`.
        call: The `run_policy` hook.
        timeout_s: The hook's timeout. It also bounds a cycle that outlasts the hook.

    Attributes:
        pause_reason: Why the cell must pause after this trial, or "".
        has_failed: Whether the policy failed or was terminated, and so has to be loaded again.
    """

    def __init__(
        self, machine: TrialStateMachine, runner: HookRunner, call: HookCall, timeout_s: float
    ) -> None:
        trial = machine.current_trial
        assert trial is not None
        self._machine, self._runner, self._call, self._trial_id = machine, runner, call, trial.id
        self._timeout_s, self._deadline = timeout_s, time.monotonic() + timeout_s
        self._rest_deadline: float | None = None  # Set when the policy has ended.
        self._result: ResultMessage | None = None  # None leaves the outcome to the monitor.
        self.pause_reason, self.has_failed = "", False

    @property
    def has_policy_ended(self) -> bool:
        """Whether the hook and the cell's cycle have both ended."""
        return self._rest_deadline is not None

    def poll_completion(self) -> bool:
        """Advance, and return whether the trial is stored and the hook's processes have ended."""
        machine = self._machine
        if not self._is_trial_open or machine.monitor.cell_state.latch_reason:
            self._call.terminate_processes()
        if not self.has_policy_ended:
            self._check_policy_end()
        if self._rest_deadline is None:
            return False
        # The trial stays monitored while the arm completes its last command.
        if (
            self._is_trial_open
            and not machine.has_scoring_ended
            and not machine.monitor.wait_for_rest(0.0)
        ):
            if time.monotonic() < self._rest_deadline:
                return False
            self.pause_reason = (
                f"the arm is still moving {REST_TIMEOUT_S:g} s after its policy ended"
            )
            self._fail_trial(self.pause_reason)
        self._store_result()
        return not self._is_trial_open and not self._call.has_running_processes()

    def close(self) -> None:
        """Terminate the hook. Store a failure that is known already; any other trial is void."""
        if not self.has_policy_ended:
            self._check_policy_end()
        self._call.terminate_processes()
        if self._result:
            self._store_result()

    @property
    def _is_trial_open(self) -> bool:
        return self._machine.get_trial(self._trial_id).is_pending

    def _check_policy_end(self) -> None:
        machine = self._machine
        if (result := self._runner.poll_result(self._call)) is None:
            return
        self.pause_reason, self.has_failed = result.pause_reason, bool(result.error)
        is_stopped = bool(machine.monitor.cell_state.latch_reason) or not self._is_trial_open
        if result.error.startswith(START_ERROR):  # The policy has not run.
            self.pause_reason = result.message
            self._result = ResultMessage(self._trial_id, "void", reason=result.message)
        elif result.error and not (is_stopped and result.error == TERMINATED_ERROR):
            self._fail_trial(result.message)
        elif machine.auto_segment and not machine.has_scoring_ended and not is_stopped:
            if time.monotonic() < self._deadline:
                return
            self._fail_trial(f"no cycle ended within run_policy's timeout of {self._timeout_s:g} s")
        # No process of this trial's policy may move the arm later.
        self._call.terminate_processes()
        self._rest_deadline = time.monotonic() + REST_TIMEOUT_S

    def _fail_trial(self, reason: str) -> None:
        self.has_failed = True
        self._result = self._result or ResultMessage(
            self._trial_id, "failure", "policy_error", reason, source=HOOK_SOURCE
        )

    def _store_result(self) -> None:
        if self._is_trial_open:
            with suppress(Refused, OSError):  # The machine's notice says why. It is tried again.
                if self._result:
                    self._machine.submit_result(self._result)
                else:
                    self._machine.finish_trial()
