"""A campaign's nominal model, trained on its demonstrations or on its first successful trials."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.json_documents import parse_json
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import Trial
from robogate_ros.scoring.anomaly.conformal import compute_min_calibration_count
from robogate_ros.scoring.anomaly.nominal_model import NominalModel
from robogate_ros.scoring.anomaly.training import calibrate_nominal_model, fit_nominal_model
from robogate_ros.scoring.anomaly.training_episode import TrainingEpisode
from robogate_ros.system.file_types import REFERENCE
from robogate_ros.system.owned_files import write_own_file

REFERENCE_FILE_NAME = "reference.json"
TRAINING_TRIAL_COUNT = 20
REFERENCE_FORMAT = 1

# Everything that a model depends on, and so its cache key. It is stored in the file as "sources".
_ModelSources = dict[str, Any]


class _NominalModelCache:
    """Memoizes one campaign's training episodes and its last two models."""

    def __init__(self) -> None:
        self._episode_json_by_id: dict[int, str] = {}
        self._entries: list[tuple[_ModelSources, NominalModel]] = []

    def get_model(self, campaign: Campaign, trial_count: int | None) -> NominalModel | None:
        sources = self._select_sources(campaign, trial_count)
        if sources is None:
            return None
        path = campaign.directory / REFERENCE_FILE_NAME if campaign.directory else None
        if path and not self._entries:
            self._entries = _read_cache_file(path)
        for cached_sources, model in self._entries:
            if cached_sources == sources:
                return model
        model = self._get_trained_model(campaign.spec, sources)
        model = calibrate_nominal_model(model, self._decode_episodes(sources["calibrated_on"]))
        self._entries = [(sources, model), *self._entries[:1]]
        if path and campaign.state.store.is_writable:
            with suppress(OSError):  # The store reports a full disk.
                data = {"sources": sources, "reference": model.to_dict()}
                write_own_file(path, json.dumps(data), REFERENCE)
        return model

    def _select_sources(self, campaign: Campaign, trial_count: int | None) -> _ModelSources | None:
        """Return the trials to train and calibrate on, or None if too few can train a model."""
        config, training_ids = campaign.spec.monitor, []
        nominal_trials = self._iter_nominal_trials(campaign, trial_count)
        if not config.demonstrations:
            training_ids = [trial.id for trial in islice(nominal_trials, TRAINING_TRIAL_COUNT)]
            if len(training_ids) < TRAINING_TRIAL_COUNT:
                return None
        # The false-alarm rate needs exchangeability with production, which certify draws have.
        has_certification = campaign.spec.gate.max_trials > 0
        exchangeable_ids = (
            trial.id
            for trial in nominal_trials
            if trial.purpose == "certify" or not has_certification
        )
        required_count = compute_min_calibration_count(config.false_alarm_rate)
        calibration_ids = list(islice(exchangeable_ids, required_count))
        return {
            "format": REFERENCE_FORMAT,
            "monitor": config.model_dump(mode="json"),
            "learned_from": training_ids,
            "calibrated_on": calibration_ids if len(calibration_ids) == required_count else [],
        }

    def _iter_nominal_trials(self, campaign: Campaign, trial_count: int | None) -> Iterator[Trial]:
        for trial in islice(campaign.trials, trial_count):
            if trial.success and not (trial.has_safety_violation or trial.has_suspected_violation):
                if trial.id not in self._episode_json_by_id:
                    assessment = campaign.assessment(trial.id)
                    self._episode_json_by_id[trial.id] = assessment.lesson if assessment else ""
                if self._episode_json_by_id[trial.id]:
                    yield trial

    def _get_trained_model(self, spec: Spec, sources: _ModelSources) -> NominalModel:
        """Reuse a model that differs only in its calibration, or else train one."""
        for cached_sources, model in self._entries:
            if cached_sources | {"calibrated_on": sources["calibrated_on"]} == sources:
                return model
        if not spec.monitor.demonstrations:
            return fit_nominal_model(self._decode_episodes(sources["learned_from"]), spec.monitor)
        from robogate_ros.campaign.demonstrations import load_training_episodes  # slow to import

        return fit_nominal_model(load_training_episodes(spec), spec.monitor)

    def _decode_episodes(self, trial_ids: list[int]) -> list[TrainingEpisode]:
        texts = (self._episode_json_by_id[trial_id] for trial_id in trial_ids)
        return [TrainingEpisode.from_json(text) for text in texts]


_caches: "WeakKeyDictionary[Campaign, _NominalModelCache]" = WeakKeyDictionary()


def reference_for(campaign: Campaign, first: int | None = None) -> NominalModel | None:
    """Return the scorer's nominal model, or None while there is too little to train on.

    The model is trained on the spec's demonstrations, or else on the first 20 successful trials,
    and calibrated on the successful certify trials after those.

    Args:
        campaign: The campaign. If it is open for writing, the model is cached in its directory.
        first: Use only this many trials from the start. The result depends on these and the spec
            alone. By default, all trials are used.
    """
    return _caches.setdefault(campaign, _NominalModelCache()).get_model(campaign, first)


def _read_cache_file(path: Path) -> list[tuple[_ModelSources, NominalModel]]:
    """The file is derived from the store, so an unreadable one is treated as absent."""
    try:
        data = parse_json(path.read_bytes())
        return [(dict(data["sources"]), NominalModel.from_dict(data["reference"]))]
    except (OSError, ValueError, KeyError, TypeError):
        return []
