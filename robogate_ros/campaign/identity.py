"""Notices a change to the content that a verdict holds for, at the cost of one `stat` a file."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robogate_ros.campaign.frozen_parts import FROZEN_PARTS, POLICY_PART_NAME, list_part_changes
from robogate_ros.campaign.manifest import join_differences
from robogate_ros.campaign.policy_matching import has_policy_files
from robogate_ros.campaign.retries import record_attempts
from robogate_ros.campaign.state import CampaignState
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.policy_files import FileScan
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES, Trial

VOID_NOTE = "the policy's files or the profile changed while it ran"
_VERIFYING_SENTENCE = "The policy's files were modified, and are being hashed again."
_WAIT_PERIOD_S = 0.05
_MAX_UNTHROTTLED_PATHS = 64
_THROTTLE_FACTOR = 50  # the pause between throttled checks, in durations of one check


@dataclass(frozen=True)
class IdentityFacts:
    """What the files beside a campaign add to its verdict.

    Attributes:
        change: A sentence on content that is not the frozen one, or "". It blocks GO.
        notes: Sentences that qualify the verdict without deciding it.
        is_out_of_reach: Whether the campaign lies apart from all of its policy's files.
    """

    change: str = ""
    notes: tuple[str, ...] = ()
    is_out_of_reach: bool = False


@dataclass(frozen=True)
class _ContentCheck:
    spec: Spec
    scan: FileScan
    facts: IdentityFacts


class IdentityGuard:
    """Compares the policy's files and the profile with those that a campaign froze.

    Args:
        state: The campaign's state.
        spec: The spec whose files to check. By default, the campaign's own.
    """

    def __init__(self, state: CampaignState, spec: Spec | None = None) -> None:
        self._state, self._spec = state, spec
        self._lock = state.store.mutex
        self._result: _ContentCheck | None = None
        self._next_check_time = 0.0
        self._exposed_ids: set[int] = set()  # trials that may have run on changed content
        self._has_counted_attempts = False
        self._on_wait: Callable[[], object] | None = None
        self._future: Future[_ContentCheck] | None = None

    def use_background_thread(self, on_wait: Callable[[], object] = lambda: None) -> None:
        """Check the files now, and from then on hash modified files on a thread.

        Only `get_void_fields` then waits for that thread, and calls `on_wait` every 50 ms.
        """
        self._update_result(exact=True)
        self._on_wait = on_wait

    def get_facts(self) -> IdentityFacts:
        """Return the current facts. A GO is never given on a check that was skipped."""
        with self._lock:
            result = self._update_result(exact=self._is_exact())
            # A touch must not stop a cell, so GO stands until a change is evident or confirmed.
            if self._future and not result.facts.change and result.scan.has_evident_change():
                return replace(result.facts, change=_VERIFYING_SENTENCE)
            return result.facts

    def check_unchanged(self, exact: bool = True) -> None:
        """Raise `Refused` if the content has changed or is out of reach.

        Args:
            exact: Whether to examine many files even if they were examined a moment ago.
        """
        facts = self._update_result((exact and not self._on_wait) or self._is_exact()).facts
        if facts.change or facts.is_out_of_reach:
            raise Refused((facts.change or facts.notes[0]).removesuffix("."))

    def check_proposal(self) -> None:
        """Raise `Refused` if the content has changed, or the campaign has become a retry."""
        self.check_unchanged(exact=False)
        if not self._has_counted_attempts:
            record_attempts(self._state)
            self._has_counted_attempts = True

    def start_trial(self, trial: Trial) -> None:
        """Raise `Refused` unless `trial` would run on the frozen content."""
        self.check_unchanged(exact=False)
        if trial.state == "proposed":
            self._exposed_ids.discard(trial.id)

    def get_void_fields(self, trial: Trial) -> dict[str, Any]:
        """Return the fields that void the pending `trial` if it ran on changed content, else {}."""
        if not trial.is_pending:
            return {}
        is_exact = self._state.spec.evidence == "hardware"
        result = self._update_result(is_exact)
        while self._on_wait and (future := self._future):
            self._on_wait()
            wait([future], _WAIT_PERIOD_S)
            result = self._update_result(is_exact)
        is_void = result.facts.change or trial.id in self._exposed_ids
        return {"outcome": "void", "note": VOID_NOTE} if is_void else {}

    def _is_exact(self) -> bool:
        """Whether no check may be skipped: a hardware trial or a GO depends on it."""
        if self._on_wait:
            return False
        is_throttled = self._next_check_time > 0  # The gate is costly to ask at every trial.
        is_hardware = self._state.spec.evidence == "hardware"
        return not is_throttled or is_hardware or self._state.gate.status == "pass"

    def _update_result(self, exact: bool) -> _ContentCheck:
        spec = self._spec or self._state.spec
        with self._lock:
            result = self._result
            if not self._future and not (result and self._is_current(result, spec, exact)):
                if self._on_wait:
                    self._future = self._start_check(spec)
                else:
                    result = self._check_content(spec)
            if self._future and self._future.done():
                future, self._future = self._future, None
                result, self._next_check_time = future.result(), 0.0
            assert result  # `use_background_thread` waits for the first one.
            if result.facts.change:
                self._exposed_ids.update(self._state.trial_index.pending)
            self._result = result
            return result

    def _is_current(self, result: _ContentCheck, spec: Spec, exact: bool) -> bool:
        if result.spec is not spec:
            return False
        if len(result.scan.statuses) <= _MAX_UNTHROTTLED_PATHS:
            return result.scan.is_current()
        start_time = time.monotonic()
        if not exact and not result.facts.change and start_time < self._next_check_time:
            return True
        is_current = result.scan.is_current()
        pause_s = min(1.0, _THROTTLE_FACTOR * (time.monotonic() - start_time))
        self._next_check_time = time.monotonic() + pause_s
        return is_current

    def _start_check(self, spec: Spec) -> Future[_ContentCheck]:
        """Start a daemon thread, which cannot delay an exit, and give it a moment to finish."""
        future: Future[_ContentCheck] = Future()

        def run_check() -> None:
            try:
                future.set_result(self._check_content(spec))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run_check, daemon=True).start()
        wait([future], _WAIT_PERIOD_S)
        return future

    def _check_content(self, spec: Spec) -> _ContentCheck:
        manifest, changes, is_out_of_reach = self._state.manifest, [], False
        scan = FileScan(manifest.hash_rule)
        for part in FROZEN_PARTS:
            # A built-in profile cannot change, and the store holds one whose file is gone.
            if not part.binds_verdict or (part.name == "robot" and _is_profile_exempt(spec, scan)):
                continue
            try:
                changes += list_part_changes(part, manifest, spec, scan)
            except BadInput as error:
                if part.name == POLICY_PART_NAME and self._is_archive(spec, scan):
                    is_out_of_reach = True
                else:
                    changes.append(str(error))
        location = f" in {spec.policy.folder}" if spec.policy.folder else ""
        change = (
            f"The files{location} have changed since the campaign started: "
            f"{join_differences(changes)}. Restore them, or start again in a new directory."
        )
        notes = self._build_notes(spec, is_out_of_reach)
        return _ContentCheck(
            spec, scan, IdentityFacts(change if changes else "", notes, is_out_of_reach)
        )

    def _is_archive(self, spec: Spec, scan: FileScan) -> bool:
        """Whether the policy has no file left, and the campaign is apart from its project."""
        policy, directory = spec.policy, self._state.store.directory
        paths = map(policy.resolve_path, policy.list_paths())
        if not directory or any(map(scan.is_file_or_directory, paths)):
            return False
        directory = directory.resolve()
        base = policy.resolve_path(".")
        is_either_moved = str(directory) != self._state.spec_directory or not base.exists()
        return is_either_moved and not directory.is_relative_to(base)

    def _build_notes(self, spec: Spec, is_out_of_reach: bool) -> tuple[str, ...]:
        manifest, notes = self._state.manifest, []
        if is_out_of_reach:
            notes.append(
                f"The policy's files are neither beside the campaign nor in {spec.policy.folder}, "
                f"so they were not checked: this holds only for SHA-256 {manifest.policy_hash:.12}."
            )
        if spec.evidence == "hardware" and not has_policy_files(spec, manifest):
            notes.append("No file identifies the policy (`policy.files`), only its name.")
        if manifest.selection and len(fractions := manifest.selection.error_fractions) > 1:
            notes.append(
                f"It is one of {len(fractions)} checkpoints in a selection, and has "
                f"{100 * fractions[spec.policy.name]:.2g}% of their common error rate."
            )
        if manifest.attempts > 1 or manifest.retry_reason:
            reason = manifest.retry_reason and f'. The reason given: "{manifest.retry_reason}"'
            notes.append(f"This is attempt {manifest.attempts} to certify this policy{reason}.")
        return tuple(notes)


def build_void_outcome(outcome: dict[str, Any], void_fields: dict[str, Any]) -> dict[str, Any]:
    """Return `outcome`, or `void_fields` if there are any. A collision or a stop is kept."""
    if void_fields and outcome.get("failure_mode") in SAFETY_FAILURE_MODES:
        return outcome | void_fields
    return void_fields or outcome


def keep_trial_void(
    trial: Trial, outcome: dict[str, Any], reason: str
) -> tuple[dict[str, Any], str]:
    """Return the `outcome` and `reason` of a correction, such that `trial` cannot come to count.

    A trial that ran on changed content stays void, and keeps that note. Only its failure mode may
    be corrected, which confirms or retracts a collision or a stop.

    Raises:
        Refused: It is such a trial, and `outcome` has no failure mode.
    """
    if not trial.note.startswith(VOID_NOTE):
        return outcome, reason
    if not outcome.get("failure_mode"):
        raise Refused(f"trial {trial.id} must stay void: {VOID_NOTE}")
    return outcome | {"outcome": "void"}, reason.strip() and f"{VOID_NOTE}; {reason}"


def _is_profile_exempt(spec: Spec, scan: FileScan) -> bool:
    return spec.robot in BUILTIN_PROFILES or not scan.is_file_or_directory(Path(spec.robot))
