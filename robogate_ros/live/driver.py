"""The live driver: the event loop that runs any `Experiment` at a cell."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import datetime
from threading import Event
from types import TracebackType

from robogate_ros.domain import ros_names
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.verdict import Verdict
from robogate_ros.live.blinding import get_public_verdict, redact_directories
from robogate_ros.live.dismissal import (
    DISMISS_OUTCOME,
    dismiss_violations,
    parse_collision_dismissal,
)
from robogate_ros.live.hooks.config import HookConfig
from robogate_ros.live.hooks.sequencer import HookSequencer
from robogate_ros.live.results import ConfirmationRequired, parse_result
from robogate_ros.live.state_machine import TrialStateMachine
from robogate_ros.live.status import SIM_EVIDENCE_WARNING, build_proposal_values, build_state_values
from robogate_ros.live.transport import DriverTransport, NullTransport
from robogate_ros.live.trial_recorder import TrialRecorder
from robogate_ros.live.verdict_values import build_blind_verdict_values, build_verdict_values
from robogate_ros.recordings.video.spool import Spool
from robogate_ros.system.periodic_timer import STORE_RETRY_PERIOD_S, PeriodicTimer

POLL_PERIOD_S = 0.1  # The longest wait for a request before the monitor is polled.
MIN_POLL_PERIOD_S = 0.005
HOOK_POLL_FRACTION = 0.1  # Of a hook's time so far: the most that polling adds to that time.
IDLE_DELAY_S = 0.5  # Background work waits this long after a request, in case another follows.
EXIT_DELAY_S = 0.5  # Lets subscribers receive the final state, and `go`, before the driver exits.
GO_TIMEOUT_S = 10.0  # The longest extension of that delay while the cell's state inhibits `go`.
SECOND_AGENT_MESSAGE = (
    "another agent already publishes its verdict in this ROS domain: "
    "end it, or give this one another ROS_DOMAIN_ID or namespace"
)
_IDLE_TEXTS = {
    "loading": "the policy is loading",
    "preparing": "the hooks are preparing the cell",
    "needs_label": "the result waits for labels",
    "finished": "the campaign is finished",
}


class LiveDriver:
    """Serves requests, applies the monitor's events, publishes the state and saves recordings.

    Args:
        machine: The trial loop.
        transport: The connection to remote clients, if any.
        max_recording_bytes: Disk space for recordings, which the campaigns share.
        is_simulated: Whether the cell is this agent's own simulator.
        hooks: The hooks that run the cell, if any.
        spool: The source of each trial's clips and further topics, if any.

    Attributes:
        verdict: The published verdict, or None for a blind experiment.
        state: The values last published on the `state` topic.
    """

    def __init__(
        self,
        machine: TrialStateMachine,
        transport: DriverTransport | None = None,
        max_recording_bytes: int = 0,
        is_simulated: bool = False,
        hooks: HookConfig | None = None,
        spool: Spool | None = None,
    ) -> None:
        self.machine = machine
        for campaign in machine.experiment.campaigns:
            campaign.identity.use_background_thread(machine.monitor.renew_lease)
        self.verdict = get_public_verdict(machine.experiment)
        self.state: dict[str, object] = {}
        self._transport = transport or NullTransport()
        machine.recorder = TrialRecorder(machine.experiment, max_recording_bytes, spool)
        self._start_time_ns = time.time_ns()
        self._retry_timer = PeriodicTimer(STORE_RETRY_PERIOD_S)
        self._published: dict[str, tuple[str, Mapping[str, object]]] = {}
        self._monitor_verdict: tuple[Verdict, bool] | None = None
        self._last_request_time = 0.0
        self._has_new_request = False
        self._request_count = self._result_count = 0
        self._result_refusal, self._needs_confirmation = "", False
        self._published_revisions: list[object] = []
        is_unexpected = machine.spec.evidence == "sim" and not is_simulated
        self._warning = SIM_EVIDENCE_WARNING if is_unexpected else ""
        self._sequencer = HookSequencer(machine, hooks) if hooks else None

    def __enter__(self) -> "LiveDriver":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        self.close(error)

    def run_event_loop(
        self,
        stop_requested: Event,
        on_step: Callable[[], None],
        on_finished: Callable[[], None] | None = None,
        end_time: datetime | None = None,
    ) -> None:
        """Run steps until a stop is requested or, without `on_finished`, the experiment ends.

        Args:
            stop_requested: Ends the loop between two steps.
            on_step: Called before each step.
            on_finished: Called when the experiment finishes, and again if a correction changes
                the decision. It may be slow, because it runs before the step that enables `go`.
            end_time: From then on no trial starts, and the loop ends once the cell is idle.
        """
        final_decision, finish_time, exit_time = None, 0.0, 0.0
        while not stop_requested.is_set():
            on_step()
            if end_time and time.time() >= end_time.timestamp() and self._stop_new_trials(end_time):
                return
            decision, now = self._decision, time.monotonic()
            if self.machine.phase != "finished":
                final_decision = None
            elif decision != final_decision:
                final_decision, finish_time, exit_time = decision, now, now + EXIT_DELAY_S
                if on_finished:
                    on_finished()
            elif self._is_go_inhibited() and now < finish_time + GO_TIMEOUT_S:
                exit_time = now + EXIT_DELAY_S
            elif not on_finished and now > exit_time and not self._has_busy_hooks:
                return
            self.run_step()

    def run_step(self) -> None:
        """Serve at most one request, apply the monitor's events, and publish what has changed."""
        machine = self.machine
        if self._decision == "GO":
            machine.monitor.renew_lease()
        if not self._has_new_request:  # A client in this process makes its requests between steps.
            self._transport.serve_request(self._compute_poll_period_s())
        is_retry_due = self._retry_timer.is_due()
        if is_retry_due:
            self._transport.check_cell()
        has_events = machine.process_monitor_events()
        has_hook_events = self._sequencer is not None and self._sequencer.poll_hooks()
        is_due = has_events or has_hook_events or self._has_new_request or is_retry_due
        if is_due or self._read_revisions() != self._published_revisions:
            self.publish_state()
        if machine.phase != "proposed" or time.monotonic() - self._last_request_time > IDLE_DELAY_S:
            machine.recorder.save_recordings()
            self._transport.draw_proposal()

    def handle_request(self, request: Callable[[], str]) -> tuple[bool, str]:
        """Call `request`, a method of `machine`. Return whether it succeeded, and its message."""
        self._transport.check_cell()
        self._last_request_time, self._has_new_request = time.monotonic(), True
        self._request_count += 1
        try:
            return True, request()
        except (BadInput, OSError) as error:
            return False, redact_directories(self.machine.experiment, str(error))

    def handle_result(self, values: Mapping[str, str]) -> None:
        """Apply the `values` of a message from the `result` topic. `state` shows a refusal."""
        self._needs_confirmation = False
        is_accepted, message = self.handle_request(lambda: self._apply_result(values))
        self._result_count += 1
        self._result_refusal = "" if is_accepted else message

    def resume_cell(self) -> str:
        """End the pause of an unattended cell, at a person's request. See `handle_request`."""
        if self._sequencer is None:
            raise Refused("the cell is not paused: its spec has no `hooks`")
        return self._sequencer.pauses.resume_cell()

    def check_peer_state(self, values: Mapping[str, str]) -> None:
        """Raise `Refused` if `values`, from the `state` topic, are those of an older agent.

        Of two agents that discover each other only after start-up, the younger one exits.
        """
        start_time_ns = values.get("campaign.since_ns", "")
        if start_time_ns.isdecimal() and int(start_time_ns) < self._start_time_ns:
            raise Refused(SECOND_AGENT_MESSAGE)

    def publish_state(self) -> None:
        """Propose the next trial if one is due, and publish the verdict, proposal and state."""
        machine, sequencer = self.machine, self._sequencer
        self._has_new_request = False
        if (revisions := self._read_revisions()) != self._published_revisions:
            self._published_revisions = revisions
            machine.awaits_acceptance = False  # Another process's record may end the pause.
        self._publish_verdict()  # Before the proposal, whose refit must not delay a revoked GO.
        if machine.phase != "running":
            self._check_policies()
        if sequencer:  # Before the proposal too, so that the cell is reset during the refit.
            sequencer.start_due_hook()
        machine.propose_next_trial()
        if sequencer:
            sequencer.start_due_hook()
            sequencer.pauses.report_status()
        self._publish_verdict()
        phase, proposal = machine.phase, build_proposal_values(machine)
        is_held = phase != "finished"
        notice = redact_directories(
            machine.experiment, (is_held and machine.hold_reason) or machine.notice
        )
        # A sequencer runs what `proposal` holds, so it holds only a trial that may start.
        if phase == "proposed" or machine.is_trial_started:
            self._publish_status(ros_names.PROPOSAL, str(proposal["trial.reason"]), proposal)
        else:
            self._publish_status(ros_names.PROPOSAL, notice or _IDLE_TEXTS.get(phase, ""), {})
        hook_notice = redact_directories(machine.experiment, sequencer.notice if sequencer else "")
        self.state = {
            **proposal,
            **build_state_values(machine, self.verdict),
            "trial.hook": sequencer.running_hook if sequencer else "",
            "campaign.pause": sequencer.pauses.reason if sequencer and is_held else "",
            "campaign.notice": "\n".join(
                filter(None, [notice, hook_notice, machine.recorder.error])
            ),
            "campaign.warning": self._warning,
            "result.count": self._result_count,
            "result.refusal": self._result_refusal,
            "result.needs_confirmation": self._needs_confirmation,
            "campaign.since_ns": self._start_time_ns,
            "campaign.request_count": self._request_count,
        }
        self._publish_status(ros_names.STATE, phase, self.state)

    def close(self, error: BaseException | None = None) -> None:
        """Store any safety violation of the last moment, end the hooks and save the recordings.

        Args:
            error: The exception that ends the agent, of which `notify` is told.
        """
        with ExitStack() as stack:
            stack.callback(self.machine.recorder.save_recordings)
            if self._sequencer:
                stack.callback(self._sequencer.close, error)
            self.machine.process_monitor_events()

    @property
    def _decision(self) -> str:
        return self.verdict.decision if self.verdict else "UNDECIDED"

    @property
    def _has_busy_hooks(self) -> bool:
        return self._sequencer is not None and self._sequencer.is_busy

    def _compute_poll_period_s(self) -> float:
        if self._sequencer is None:
            return POLL_PERIOD_S
        period_s = HOOK_POLL_FRACTION * (time.monotonic() - self._sequencer.step_time)
        return min(max(period_s, MIN_POLL_PERIOD_S), POLL_PERIOD_S)

    def _stop_new_trials(self, end_time: datetime) -> bool:
        """Let no further trial start, and return whether the cell is idle."""
        self.machine.set_hold_reason(f"the end time, {end_time:%H:%M}, has passed")
        if self._sequencer:
            self._sequencer.end_sequence()
        return not self.machine.is_trial_started and not self._has_busy_hooks

    def _apply_result(self, values: Mapping[str, str]) -> str:
        if values.get("outcome", "").strip().lower() == DISMISS_OUTCOME:
            if dismissal := parse_collision_dismissal(values):
                return self.machine.dismiss_collision(*dismissal)
            return dismiss_violations(self.machine.experiment, values)
        try:
            return self.machine.submit_result(parse_result(self.machine.spec, values))
        except ConfirmationRequired:
            self._needs_confirmation = True
            raise

    def _check_policies(self) -> None:
        try:
            for campaign in self.machine.experiment.campaigns:
                campaign.check_policy()
        except Refused:
            self._publish_verdict()  # The hash may have finished since the last one.
            raise

    def _read_revisions(self) -> list[object]:
        """Return values that change when any process stores an outcome or a safety record."""
        revisions: list[object] = []
        for campaign in self.machine.experiment.campaigns:
            try:
                campaign.refresh()
                revisions += (
                    campaign.state.trial_index.outcome_revision,
                    campaign.safety.read_state(),
                )
            except OSError as error:
                revisions.append(str(error))
        return revisions

    def _is_go_inhibited(self) -> bool:
        cell = self.machine.monitor.cell_state
        return self._decision == "GO" and bool(cell.input_fault or cell.latch_reason)

    def _publish_verdict(self) -> None:
        machine = self.machine
        self.verdict = verdict = get_public_verdict(machine.experiment)
        if verdict is None:
            values = build_blind_verdict_values(machine.spec.evidence)
        elif (verdict, machine.phase == "finished") != self._monitor_verdict:
            self._monitor_verdict = verdict, machine.phase == "finished"
            machine.monitor.set_verdict(*self._monitor_verdict)
            values = build_verdict_values(verdict)
        else:
            return
        self._publish_status(ros_names.VERDICT, str(values["summary"]), values)

    def _publish_status(self, topic: str, text: str, values: Mapping[str, object]) -> None:
        if (text, values) != self._published.get(topic):
            self._published[topic] = (text, values)
            self._transport.publish_status(topic, text, values)
