"""Starts the campaigns of a selection under their fractions of the error rate, or resumes them."""

import os
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.initialization import create_manifest, validate_seed
from robogate_ros.campaign.manifest import SelectionTerms, check_same_requirement
from robogate_ros.campaign.retries import count_attempts
from robogate_ros.campaign.sampling import create_generator
from robogate_ros.campaign.selection.priors import compute_priors
from robogate_ros.campaign.selection_directory import (
    build_directory_names,
    is_selection_directory,
    list_campaign_directories,
    read_checkpoint_names,
    write_checkpoint_names,
)
from robogate_ros.campaign.state import build_gate
from robogate_ros.campaign.store import STORE_FILE_NAME
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.requirement import MAX_TRIALS
from robogate_ros.domain.spec import Spec

MAX_CHECKPOINTS = 200
_SEED_LIMIT = 2**31

# Returns the score of each named checkpoint in log odds, or None without a prior.
PriorScorer = Callable[[Sequence[str]], Sequence[float] | None]


def open_campaigns(
    directory: Path | None,
    specs: Sequence[Spec],
    budget: int | None,
    seed: int | None,
    score_priors: PriorScorer,
    repeatable: bool,
    retry_reason: str,
) -> list[Campaign]:
    """Open a campaign for each of `specs`, in the order in which they were first given.

    `score_priors` is called only before the first trial. `directory`, `budget`, `seed`,
    `repeatable` and `retry_reason` are as in `Selection.open`.
    """
    _validate_specs(specs)
    validate_seed(seed)
    specs = _apply_budget(specs, budget)
    given_names = [spec.policy.name for spec in specs]
    names, terms = given_names, _read_stored_terms(directory, given_names)
    if directory and is_selection_directory(directory):
        names = read_checkpoint_names(directory)
    specs = sorted(specs, key=lambda spec: names.index(spec.policy.name))
    paths = [directory and directory / name for name in build_directory_names(names)]
    if terms is None:
        scores = score_priors(given_names)
        scores = scores and [scores[given_names.index(name)] for name in names]
        terms = _build_terms(names, seed, scores)
        _check_new_selection(paths, specs, terms, retry_reason)
        if directory:
            write_checkpoint_names(directory, names)
    elif seed not in (None, terms.seed):
        raise Refused(f"this selection was started with the seed {terms.seed}, not {seed}")
    with ExitStack() as stack:
        campaigns = [
            stack.enter_context(
                Campaign.open(
                    path,
                    spec,
                    # Independent draws: a repeated one would show the operator each switch.
                    seed=int(create_generator(terms.seed, "checkpoint", i).integers(2**52)),
                    repeatable=repeatable,
                    retry_reason=retry_reason,
                    selection=terms,
                )
            )
            for i, (path, spec) in enumerate(zip(paths, specs, strict=True))
        ]
        stack.pop_all()
    return campaigns


def _validate_specs(specs: Sequence[Spec]) -> None:
    if isinstance(specs, Spec) or not all(isinstance(spec, Spec) for spec in specs):
        raise BadInput("specs should be a list with one `Spec` for each checkpoint")
    if not 1 <= len(specs) <= MAX_CHECKPOINTS:
        raise BadInput(f"a selection takes 1 to {MAX_CHECKPOINTS} checkpoints, got {len(specs)}")
    name, count = Counter(spec.policy.name for spec in specs).most_common(1)[0]
    if count > 1:
        raise BadInput(f"{count} checkpoints have the policy.name {name!r}; give each its own")
    for spec in specs[1:]:
        check_same_requirement(specs[0], spec)


def _apply_budget(specs: Sequence[Spec], budget: int | None) -> list[Spec]:
    """Each campaign stores the whole budget as its own, and explores nothing."""
    if budget is None:
        budget = max(spec.gate.max_trials for spec in specs)
    if isinstance(budget, bool) or not hasattr(budget, "__index__") or not 0 < budget <= MAX_TRIALS:
        raise BadInput(f"the budget should be from 1 to {MAX_TRIALS:,} trials, got {budget!r}")
    return [
        spec.model_copy(
            update={
                "gate": spec.gate.model_copy(update={"max_trials": int(budget)}),
                "explore": spec.explore.model_copy(update={"trials": 0}),
            }
        )
        for spec in specs
    ]


def _read_stored_terms(directory: Path | None, names: Sequence[str]) -> SelectionTerms | None:
    """Return the terms of the selection in `directory`, or None if it has no campaign yet."""
    if directory and os.path.exists(directory / STORE_FILE_NAME):
        raise Refused(f"{directory} holds a campaign, not a selection; choose another directory")
    if not directory or not is_selection_directory(directory):
        return None
    stored_names = read_checkpoint_names(directory)
    if set(stored_names) != set(names):
        raise Refused(
            f"this selection divided its error rate among {', '.join(stored_names)}, not "
            f"{', '.join(names)}. Give those checkpoints, or start again in a new directory"
        )
    paths = list_campaign_directories(directory)
    missing_paths = [path for path in paths if not os.path.exists(path / STORE_FILE_NAME)]
    stored_paths = [path for path in paths if path not in missing_paths]
    # An interrupted start leaves some campaigns missing, and none with a trial.
    if missing_paths and any(Campaign.read(path).trials for path in stored_paths):
        raise Refused(
            f"the campaign {missing_paths[0]} is missing, and its checkpoint may not start anew; "
            "restore it from a backup"
        )
    try:
        return Campaign.read(stored_paths[0]).state.manifest.selection if stored_paths else None
    except BadInput:
        if len(stored_paths) == 1 and missing_paths:  # The first one was being created.
            return None
        raise


def _build_terms(
    names: Sequence[str], seed: int | None, scores: Sequence[float] | None
) -> SelectionTerms:
    seed = secrets.randbelow(_SEED_LIMIT) if seed is None else int(seed)
    if not scores:
        return SelectionTerms(seed, dict.fromkeys(names, 1 / len(names)))
    fractions, log_odds = zip(*compute_priors(scores), strict=True)
    return SelectionTerms(
        seed, dict(zip(names, fractions, strict=True)), dict(zip(names, log_odds, strict=True))
    )


def _check_new_selection(
    paths: Sequence[Path | None], specs: Sequence[Spec], terms: SelectionTerms, retry_reason: str
) -> None:
    """Make every refusal before the first file is written."""
    favourite = max(specs, key=lambda spec: terms.error_fractions[spec.policy.name])
    min_budget = build_gate(favourite, create_manifest(favourite, 0, terms)).compute_min_budget()
    if min_budget > (budget := favourite.gate.max_trials):
        raise BadInput(
            f"a budget of {budget} trials could never certify one of {len(specs)} checkpoints, "
            f"even with no failure; the smallest that could is {min_budget:.0f}"
        )
    for path, spec in zip(paths, specs, strict=True):
        if path:
            if os.path.exists(path / STORE_FILE_NAME) and not is_selection_directory(path.parent):
                raise Refused(f"{path} holds another campaign; choose another directory")
            count_attempts(path, spec, create_manifest(spec, 0, terms), retry_reason)
