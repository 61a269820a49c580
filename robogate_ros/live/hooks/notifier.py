"""Delivers notifications through the `notify` hook, in order and beside the other hooks."""

import time
from collections import deque
from collections.abc import Mapping
from typing import Any, Literal

from robogate_ros.live.hooks.runner import HookCall, HookRunner

NotificationEvent = Literal["paused", "review", "finished", "ended", "error"]
MAX_DELIVERY_ATTEMPTS = 3
REDELIVERY_DELAY_S = 10.0
MAX_QUEUED_NOTIFICATIONS = 10  # The oldest are dropped: the latest describes the cell.


class Notifier:
    """Runs `notify` through `runner`, once for each notification unless it fails.

    Attributes:
        error: Why the last attempt failed, or "".
    """

    def __init__(self, runner: HookRunner) -> None:
        self._runner = runner
        self._queue: deque[Mapping[str, Any]] = deque(maxlen=MAX_QUEUED_NOTIFICATIONS)
        self._values: Mapping[str, Any] | None = None  # The one that is being delivered.
        self._call: HookCall | None = None
        self._attempt_count, self._retry_time = 0, 0.0
        self.error = ""

    def enqueue_notification(self, values: Mapping[str, Any]) -> None:
        """Queue `values`, the input of the hook, and start the hook if it is idle."""
        self._queue.append(values)
        self.poll_delivery()

    def poll_delivery(self, timeout_s: float | None = 0.0) -> None:
        """Wait up to `timeout_s` seconds for the running hook, and start the next one if due."""
        if self._call and (result := self._runner.poll_result(self._call, timeout_s)):
            self._call, self.error = None, result.message
            self._retry_time = time.monotonic() + REDELIVERY_DELAY_S
            if not result.error or self._attempt_count == MAX_DELIVERY_ATTEMPTS:
                self._values = None
        if self._values is None and self._queue:
            self._values, self._attempt_count, self._retry_time = self._queue.popleft(), 0, 0.0
        if self._values is not None and not self._call and time.monotonic() >= self._retry_time:
            self._call = self._runner.start_hook("notify", self._values)
            self._attempt_count += 1

    def flush_queue(self) -> None:
        """Give each undelivered notification one last attempt, and wait for those."""
        self._retry_time = 0.0
        self.poll_delivery()
        while self._call:
            self._attempt_count = MAX_DELIVERY_ATTEMPTS
            self.poll_delivery(None)
