"""A campaign's state, rebuilt by replaying its event log, and the gate that the state feeds."""

import math
import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from robogate_ros.campaign.exclusion import ExcludedRegion
from robogate_ros.campaign.gate_replay import GateReplay
from robogate_ros.campaign.manifest import CampaignManifest, parse_manifest
from robogate_ros.campaign.measures import deserialize_assessment
from robogate_ros.campaign.relocation import locate_spec_paths
from robogate_ros.campaign.replicated_log import ReplicatedLog
from robogate_ros.campaign.store import CampaignStore, StoreRecord
from robogate_ros.campaign.store_file import build_damage_error
from robogate_ros.campaign.trial_index import TrialIndex, deserialize_violations
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.documents import validate_document
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import CriterionResult
from robogate_ros.gate.confidence_sequence import SELECTION_MIXTURE
from robogate_ros.gate.criteria import build_criteria
from robogate_ros.gate.gate import Gate
from robogate_ros.gate.regression import build_regression_criteria


def build_gate(
    spec: Spec, manifest: CampaignManifest, exclusion: ExcludedRegion | None = None
) -> Gate:
    """Return a gate that has counted no trial.

    Args:
        spec: Gives the criteria and the confidence.
        manifest: Gives the baseline's bounds and the selection's terms, if there are any.
        exclusion: The region that is never sampled and counts as failing, if any.
    """
    criteria = build_criteria(spec)
    if exclusion:
        criteria[0] = exclusion.adjust_criterion(criteria[0])
    if manifest.yardstick and spec.gate.baseline:
        criteria += build_regression_criteria(manifest.yardstick, spec.gate.baseline)
    error_fraction = (
        manifest.selection.error_fractions[spec.policy.name] if manifest.selection else 1
    )
    if error_fraction < 1:
        criteria = [replace(criterion, mixture=SELECTION_MIXTURE) for criterion in criteria]
    return Gate(spec.space, criteria, spec.gate.confidence, error_fraction)


class CampaignState(ReplicatedLog):
    """Everything that a campaign's log implies. Only `_apply_record` changes it.

    Args:
        store: The log to replay, and to append to.

    Attributes:
        is_initialized: Whether the "opened" record exists, which sets `spec`, `manifest` and
            `trial_index`.
        spec_directory: The campaign's directory when `spec` was stored, or None if unknown. The
            paths in `spec` are those that its files have now.
        candidate_exclusion: The region that the guide proposes to exclude, subject to probes.
        exclusion: The excluded region, in force from the first certify trial.
        guide_hash: The SHA-256 of the guide's trials, or "" without a guide.
        guide_has_violation: Whether any trial of the guide had a safety violation.
        no_effect: The names of the conditions that the simulator ignores.
    """

    spec: Spec
    manifest: CampaignManifest
    _trial_index: TrialIndex

    @property
    def trial_index(self) -> TrialIndex:
        """The trials. It is the same object for the lifetime of this state."""
        self._recover_state()
        return self._trial_index

    @property
    def gate(self) -> Gate:
        """The gate after the certify trials in proposal order, up to the first pending one."""
        with self.store.mutex:
            index = self.trial_index
            return self._replay.update_gate(index.trials, index.certify_ids, index.certify_revision)

    @property
    def provisional_gate(self) -> Gate:
        """The gate as it would be if the provisional outcomes stood. It never gives a verdict."""
        with self.store.mutex:
            index = self.trial_index
            if not index.unlabelled_certify_ids:
                return self.gate
            return self._provisional_replay.update_gate(
                index.provisional_trials, index.certify_ids, index.certify_revision
            )

    def preview_gate(self, trial: Trial) -> Gate:
        """Return the gate as it would be with `trial` in place of the stored one of its id."""
        gate = self.gate
        if self.trial_index.certify_ids[gate.trial_count :] == [trial.id]:
            gate = deepcopy(gate, {id(gate.space): gate.space})
            gate.add_trial(trial)
            return gate
        trials = list(self.trial_index.trials)
        trials[trial.id - 1] = trial
        return GateReplay(self._create_gate).update_gate(trials, self.trial_index.certify_ids, 0)

    def compute_bounds_history(self, max_points: int) -> list[CriterionResult]:
        """Replay the gate, and return about `max_points` evenly spaced success rate results."""
        gate, trial_count, results = self._create_gate(), self.gate.trial_count, []
        stride = math.ceil(trial_count / max_points)
        for number, trial_id in enumerate(self.trial_index.certify_ids[:trial_count], 1):
            gate.add_trial(trial := self.trial_index[trial_id])
            if trial.part is None and (number % stride == 0 or number == trial_count):
                results.append(gate.tests[0].get_result())
        return results

    def read_assessment(self, trial_id: int) -> Assessment | None:
        """Read the latest assessment of the trial `trial_id` from the store, if it has one."""
        sequence_numbers = self.trial_index.finish_sequence_numbers.get(trial_id, ())
        for sequence_number in reversed(sequence_numbers):
            if text := self.store.read_attachment(sequence_number):
                try:
                    return deserialize_assessment(text)
                except (ValueError, TypeError, LookupError):
                    detail = f"the assessment of trial {trial_id} cannot be read"
                    raise build_damage_error(self.store.path, detail) from None
        return None

    def iter_whole_range_trials(
        self, start_index: int = 0, *, is_provisional: bool = False
    ) -> Iterator[Trial]:
        """Yield the certify trials from the whole operating range, up to the first pending one.

        A trial that was set up otherwise than drawn is yielded as void.

        Args:
            start_index: The number of such trials to omit at the start.
            is_provisional: Whether a trial that awaits its label has its provisional outcome.

        Raises:
            Refused: The campaign excluded a region, so it did not sample the whole range.
        """
        if self.exclusion:
            raise Refused(
                "a campaign that excluded a region never ran there, so it cannot be compared; "
                "run that policy without a guide"
            )
        trial_ids = self.trial_index.certify_ids_by_part[None]
        trials = self.trial_index.provisional_trials if is_provisional else self.trial_index.trials
        for index in range(start_index, len(trial_ids)):
            trial = trials[trial_ids[index] - 1]
            if trial.is_pending:
                return
            is_as_drawn = self.spec.space.is_within_setup_tolerance(trial)
            yield trial if is_as_drawn else replace(trial, outcome="void")

    @cached_property
    def sim_trials(self) -> list[Trial]:
        """The guide's trials, as they were when it was attached."""
        sequence_number = self._guide_sequence_number
        text = sequence_number and self.store.read_attachment(sequence_number)
        try:
            return [Trial(**deserialize_violations(fields)) for fields in from_json(text or "[]")]
        except (ValueError, TypeError):
            raise build_damage_error(self.store.path, "the guide's trials cannot be read") from None

    def _create_gate(self) -> Gate:
        """Return a gate with this campaign's criteria that has counted no trial."""
        return build_gate(self.spec, self.manifest, self.exclusion)

    def _reset_state(self) -> None:
        self.is_initialized = False
        self.spec_directory: str | None = None
        self.candidate_exclusion: ExcludedRegion | None = None
        self.exclusion: ExcludedRegion | None = None
        self.guide_hash = ""
        self.guide_has_violation = False
        self.no_effect: tuple[str, ...] = ()
        self._guide_sequence_number: int | None = None
        self._reset_gates()
        vars(self).pop("sim_trials", None)

    def _reset_gates(self) -> None:
        self._replay = GateReplay(self._create_gate)
        self._provisional_replay = GateReplay(self._create_gate)

    def _build_violation_record(self, record: StoreRecord) -> StoreRecord | None:
        if not record.trial_id or record.kind == "proposed":
            return None
        stored = self._trial_index[record.trial_id]
        trial = replace(stored, **deserialize_violations(record.data))
        is_suspected = trial.has_suspected_violation and not stored.has_suspected_violation
        if stored.has_safety_violation or not (trial.has_safety_violation or is_suspected):
            return None
        mode = trial.failure_mode or trial.monitor_failure_mode
        kind, text = next(((v.kind, v.text) for v in trial.breaches), (mode, f"a {mode}"))
        text = f"{text} in trial {trial.id}, whose record could not be stored"
        data = {"cell": "", "kind": kind, "text": text, "at": time.time(), "trial": trial.id}
        return StoreRecord("violated", None, data)

    def _apply_record(self, sequence_number: int, record: StoreRecord) -> None:
        data = record.data
        if record.trial_id:
            # Format 1 can have a proposal twice, of which its writer saw only one.
            if record.kind != "proposed" or record.trial_id > len(self._trial_index.trials):
                self._trial_index.apply_record(sequence_number, record)
        elif record.kind == "opened":
            self._apply_spec_record(data)
            # In place after a reset, since a scheduler or a comparison holds the index.
            trial_index = TrialIndex(self.spec)
            vars(self).setdefault("_trial_index", trial_index).__dict__ = vars(trial_index)
            self.is_initialized = True
        elif record.kind == "amended":
            self._apply_spec_record(data)
        elif record.kind == "guided":
            fields = data["write_off"]
            self.candidate_exclusion = fields and TypeAdapter(ExcludedRegion).validate_python(
                fields
            )
            self.guide_hash, self.guide_has_violation = data["hash"], data["saw_harm"]
            self._guide_sequence_number = sequence_number
            vars(self).pop("sim_trials", None)
        elif record.kind == "simulated":
            self.no_effect = tuple(data["no_effect"])
        elif record.kind == "written_off":
            self.exclusion = self.candidate_exclusion
            self._reset_gates()

    def _apply_spec_record(self, data: dict[str, Any]) -> None:
        self.spec_directory = data.get("directory")
        spec_data = locate_spec_paths(data["spec"], self.spec_directory, self.store.directory)
        self.spec = validate_document(Spec, spec_data, "the stored spec")
        if "terms" in data or not self.is_initialized:
            self.manifest = parse_manifest(data["terms"])


def replay_campaign(store: CampaignStore) -> CampaignState:
    """Return the state of the campaign in `store`, or raise `BadInput` if it has no record."""
    state = CampaignState(store)
    if not state.is_initialized:
        raise BadInput(
            f"{store.path} has no records: it is truncated, or its campaign never started; "
            "restore it from a backup, or start the campaign again"
        )
    return state
