"""Keeps state in memory equal to a replay of the store, whatever other writers and errors do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from zlib import crc32

from robogate_ros.campaign import format_1_files
from robogate_ros.campaign.go_files import can_revoke_go, invalidate_go_files
from robogate_ros.campaign.record_encoding import decode_record, encode_json, encode_record
from robogate_ros.campaign.safety_state import SAFETY_KINDS, WATCH_CELL, SafetyState
from robogate_ros.campaign.side_records import SideRecords
from robogate_ros.campaign.store import (
    CELL_STATE_KIND,
    CampaignStore,
    LogPosition,
    LogRow,
    StoreRecord,
)
from robogate_ros.campaign.store_file import (
    BUSY_TIMEOUT_S,
    FORMAT_VERSION,
    NoSpaceError,
    build_damage_error,
)
from robogate_ros.domain.errors import BadInput

RecordBuilder = Callable[[], Sequence[StoreRecord]]

_REPLAY_ERRORS = (ValueError, TypeError, LookupError, AttributeError, AssertionError)


class ReplicatedLog(ABC):
    """The transaction protocol of a campaign's state.

    Memory changes only by applying records as they decode from the store. `_is_dirty` is true from
    before the first change until the commit or the replay has ended. If it is still true at the
    next access, an error or an interrupt came between, and the log is replayed from its start.

    Args:
        store: The log to replay, and to append to.

    Raises:
        BadInput: The store is damaged.
    """

    def __init__(self, store: CampaignStore) -> None:
        self.store = store
        self._side_records = SideRecords(store)
        self._position, self._safety = LogPosition(), SafetyState()
        self._is_dirty = True
        self._replay_log()
        self._side_records.read_records()  # A marker that exists now counts for this snapshot.

    def append_records(self, *records: StoreRecord) -> None:
        """Store `records`, which do not depend on what other writers store, in one transaction."""
        self.commit_records(lambda: records)

    def commit_records(
        self, build_records: RecordBuilder, timeout_s: float = BUSY_TIMEOUT_S
    ) -> None:
        """Lock the store, replay its new records, and append and apply those of `build_records`.

        Args:
            build_records: Validates against the current state, and returns the records. It may be
                called more than once.
            timeout_s: The maximum wait for another writer.

        Raises:
            OSError: Nothing was stored, and the call can be repeated. A violation or a withdrawal
                among the records blocks GO all the same.
        """
        with self.store.mutex:
            try:
                try:
                    self._run_transaction(build_records, timeout_s)
                except NoSpaceError:
                    self._recover_state()
                    if not (self.store.can_use_reserve and self._is_urgent(build_records())):
                        raise
                    self._run_transaction(build_records, timeout_s, use_reserve=True)
            except OSError:
                self._write_markers(build_records)
                raise

    def close_log(self) -> None:
        """Try once more to store what could not be stored, and close the store."""
        try:
            if self.store.is_writable and self._side_records.has_markers:
                with suppress(OSError, BadInput):
                    self.commit_records(tuple, timeout_s=0)
        finally:
            self.store.close()

    def refresh_state(self) -> bool:
        """Replay the records that others have stored, and return whether there were any.

        Raises:
            OSError: The store was moved, deleted or replaced, or cannot be read.
            BadInput: It is damaged.
        """
        with self.store.mutex:
            previous_position = self._position
            self.store.check_location()
            self._replay_log()
            return self._position != previous_position

    def read_safety_state(self) -> SafetyState:
        """Return the current safety state, even if the trials are an earlier snapshot."""
        with self.store.mutex:
            self._recover_state()
            side_records = self._side_records.read_records()
            rows = self.store.read_campaign_rows(self._position.sequence_number)
            later_records = [decode_record(*row[1:]) for row in rows]
            return self._safety.apply_records([*later_records, *side_records])

    def get_known_safety_state(self) -> SafetyState:
        """Return the replayed safety state with the side records. It does not read the store."""
        return self._safety.apply_records(self._side_records.read_records())

    def read_cell_state(self, cell: str) -> str | None:
        """Return the JSON that was last saved for `cell`, if any."""
        if (text := self.store.read_cell_state(encode_json({"cell": cell}))) is not None:
            return text
        watch_state = self._read_format_1_watch_state() if cell == WATCH_CELL else None
        return encode_json(watch_state) if watch_state else None

    @abstractmethod
    def _reset_state(self) -> None:
        """Return to the state before the first record."""

    @abstractmethod
    def _apply_record(self, sequence_number: int, record: StoreRecord) -> None:
        """Apply a record that is not of `SAFETY_KINDS`."""

    @abstractmethod
    def _build_violation_record(self, record: StoreRecord) -> StoreRecord | None:
        """Return a "violated" record to stand in for a trial's `record` that adds a violation."""

    def _recover_state(self) -> None:
        if self._is_dirty:
            with self.store.mutex:
                if self._is_dirty:  # Otherwise it was another thread's transaction.
                    self._replay_log()

    def _replay_log(self) -> None:
        if self._is_dirty:
            self._position, self._safety = LogPosition(), SafetyState()
            self._reset_state()
        self._position = self.store.replay_log(self._position, self._apply_stored_row)
        self._is_dirty = False

    def _apply_stored_row(self, row: LogRow) -> None:
        try:
            self._apply_row(row)
        except _REPLAY_ERRORS as error:
            raise build_damage_error(self.store.path, f"record {row[0]}: {error!s:.200}") from None

    def _apply_row(self, row: LogRow) -> None:
        self._is_dirty = True
        sequence_number, kind, trial_id, data = row
        record = decode_record(kind, trial_id, data)
        if kind in SAFETY_KINDS:
            self._safety = self._safety.apply_records([record])
        else:
            self._apply_record(sequence_number, record)
        if sequence_number == 1:
            self._side_records.campaign_id = f"{crc32(data.encode()):08x}"

    def _run_transaction(
        self, build_records: RecordBuilder, timeout_s: float, use_reserve: bool = False
    ) -> None:
        side_records: list[StoreRecord] = []
        may_revoke_go = False

        def write_records() -> None:
            nonlocal may_revoke_go
            self._replay_log()
            records = build_records()
            if self._should_read_side_records(records):
                side_records.extend(self._side_records.read_records())
            if records := [*self._build_imports(side_records, records), *records]:
                self._append_and_apply(records)
            if may_revoke_go := can_revoke_go(records):  # before the commit, in case of a kill
                invalidate_go_files(self.store.directory)

        try:
            self.store.run_transaction(write_records, timeout_s, use_reserve=use_reserve)
            self._is_dirty = False
        finally:
            if may_revoke_go:  # A report may have been published from the earlier state.
                invalidate_go_files(self.store.directory)
        if side_records:
            self._side_records.delete_imported(side_records, self._safety)

    def _should_read_side_records(self, records: Sequence[StoreRecord]) -> bool:
        """A trial's record is frequent, so it lists the directory only for a known reason."""
        if self.store.format_version < FORMAT_VERSION or self._side_records.has_markers:
            return True
        return not (records and records[0].trial_id)

    def _append_and_apply(self, records: Sequence[StoreRecord]) -> None:
        """Apply before the commit, so that a record which cannot be replayed is never stored."""
        encoded_records = [encode_record(record) for record in records]
        if watch_state := self._read_format_1_watch_state():
            record = StoreRecord(CELL_STATE_KIND, None, {"cell": WATCH_CELL}, watch_state)
            encoded_records.insert(0, encode_record(record))
        end_position = self.store.append_records(encoded_records, self._position)
        sequence_number = self._position.sequence_number
        for kind, trial_id, data, _ in encoded_records:
            if kind != CELL_STATE_KIND:
                sequence_number += 1
                try:
                    self._apply_row((sequence_number, kind, trial_id, data))
                except _REPLAY_ERRORS as error:
                    raise BadInput(f"the record {data:.200} cannot be stored: {error}") from None
        self._position = end_position

    def _read_format_1_watch_state(self) -> dict[str, Any] | None:
        if self.store.format_version != 1 or not self.store.directory:
            return None
        return format_1_files.read_watch_state(self.store.directory)

    def _build_imports(
        self, side_records: Sequence[StoreRecord], records: Sequence[StoreRecord]
    ) -> list[StoreRecord]:
        """Return the records that add `side_records` to the log, ahead of the new `records`."""
        imports = []
        for side_record in side_records:
            if (key := side_record.data["key"]) in self._safety.imported_keys:
                continue
            is_superseded = any(
                record.trial_id == side_record.data.get("trial", 0)
                and self._build_violation_record(record)
                for record in records
            )
            imports.append(
                StoreRecord("superseded", None, {"key": key}) if is_superseded else side_record
            )
        return imports

    def _is_urgent(self, records: Sequence[StoreRecord]) -> bool:
        """Return whether `records` may use the reserve. An empty list retries a marker."""
        return not records or any(
            record.kind in SAFETY_KINDS or self._build_violation_record(record)
            for record in records
        )

    def _write_markers(self, build_records: RecordBuilder) -> None:
        """Block GO by other means for each violation or withdrawal that could not be stored."""
        with suppress(OSError, BadInput):
            self._recover_state()
        with suppress(OSError, BadInput):
            marked_ids = {record.data.get("trial") for record in self._side_records.read_records()}
            for record in build_records():
                if record.kind in ("violated", "withdrawn"):
                    self._side_records.write_marker(record)
                elif record.trial_id not in marked_ids and (
                    violation_record := self._build_violation_record(record)
                ):
                    self._side_records.write_marker(violation_record)
