"""The console's event loop: render the state, read a key, send the request."""

import time
from collections.abc import Callable, Mapping
from typing import Protocol

from rich.console import RenderableType
from rich.text import Text

from robogate_ros.domain.errors import BadInput
from robogate_ros.live.console.keys import ESCAPE, KeyHandler
from robogate_ros.live.console.screen import render_screen
from robogate_ros.live.console.snapshot import AgentSnapshot, ConsoleRequest
from robogate_ros.live.console.terminal import KEY_REPEAT_INTERVAL_S
from robogate_ros.live.results import ConfirmationRequired

POLL_PERIOD_S = 0.05


class AgentConnection(Protocol):
    """The console's connection to the agent."""

    def poll_snapshot(self, timeout_s: float) -> AgentSnapshot:
        """Return the latest state, after waiting up to `timeout_s` seconds for a message."""

    def send_request(self, request: ConsoleRequest) -> str:
        """Send `request`, and return the confirmation once the state reflects it.

        Raises:
            ConfirmationRequired: It is a tentative label that a person should confirm.
            Refused: The agent refused the request, or did not respond.
        """


class OperatorConsole:
    """Sends the operator's requests, and renders the agent's state.

    Args:
        connection: The connection to the agent.
        show_screen: Is given each new screen.
        clock: Returns the monotonic time in seconds.
    """

    def __init__(
        self,
        connection: AgentConnection,
        show_screen: Callable[[RenderableType], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._connection, self._show_screen, self._clock = connection, show_screen, clock
        self._repeat_key, self._repeat_deadline = "", 0.0  # The last key that sent a request.
        self._key_handler = KeyHandler()
        self._notice = Text()
        self._snapshot = AgentSnapshot()
        self._trial_id = ""
        self._conditions: Mapping[str, str] = {}
        self._previous_conditions: Mapping[str, str] = {}
        self._rendered_content: object = None

    def run_event_loop(self, read_keys: Callable[[], str], is_scripted: bool) -> None:
        """Run until `q` is pressed or the input ends.

        Args:
            read_keys: Returns the keys pressed since its last call, or raises `EOFError`.
            is_scripted: Whether keys stay unread while no agent is connected. Otherwise they are
                discarded, so that they do not act on a state that the operator has not seen.
                So is a quick repeat of a key that has sent a request. A script presses no key by
                mistake, so all but a refusal confirms its label, unless that reports a violation.
        """
        while not self._key_handler.has_quit:
            self._refresh_screen(POLL_PERIOD_S)
            if is_scripted and not self._snapshot.is_connected:
                continue
            try:
                keys = read_keys()
            except EOFError:
                if is_scripted and self._key_handler.has_revocable_confirmation:
                    self._handle_key("y")
                    self._refresh_screen(0.0)
                return
            for key in keys:
                is_answer = key.lower() in ("y", "n", ESCAPE)
                if is_scripted and self._key_handler.has_revocable_confirmation and not is_answer:
                    self._handle_key("y")
                    self._refresh_screen(0.0)
                if is_scripted or not self._is_repeat(key):
                    self._handle_key(key)
                self._refresh_screen(0.0)
                if self._key_handler.has_quit:
                    return

    def _is_repeat(self, key: str) -> bool:
        """Return whether `key` is a repeat. One extends the interval, as a held key needs."""
        is_repeat = key == self._repeat_key and self._clock() < self._repeat_deadline
        if is_repeat:
            self._repeat_deadline = self._clock() + KEY_REPEAT_INTERVAL_S
        return is_repeat

    def _handle_key(self, key: str) -> None:
        self._notice, self._repeat_key = Text(), ""
        if not self._snapshot.is_connected:
            self._key_handler.has_quit = key == "q"
        elif self._submit_request(key):
            self._repeat_key, self._repeat_deadline = key, self._clock() + KEY_REPEAT_INTERVAL_S

    def _submit_request(self, key: str) -> bool:
        """Send the request that `key` completes, if any. Return whether the agent accepted it."""
        try:
            if request := self._key_handler.handle_key(key, self._snapshot):
                self._notice = Text(self._connection.send_request(request), "green")
                return True
        except ConfirmationRequired as warning:
            assert request is not None
            self._key_handler.ask_confirmation(request, str(warning))
        except BadInput as error:
            self._notice = Text(str(error), "bold red")
            self._rendered_content = None  # A repeated refusal is shown again.
        return False

    def _refresh_screen(self, timeout_s: float) -> None:
        snapshot = self._snapshot = self._connection.poll_snapshot(timeout_s)
        if snapshot["trial_id"] not in ("", self._trial_id):
            self._previous_conditions = self._conditions
            self._trial_id, self._conditions = snapshot["trial_id"], snapshot.setup_values
        content = (snapshot, self._key_handler.question, self._notice)
        if content != self._rendered_content:
            self._rendered_content = content
            self._show_screen(
                render_screen(snapshot, self._key_handler, self._previous_conditions, self._notice)
            )
