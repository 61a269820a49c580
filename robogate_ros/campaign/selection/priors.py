"""Turns simulated campaigns or an offline ranking into each checkpoint's prior.

A prior is fixed before the first real trial. It divides the error rate and orders the trials, so
a wrong one costs trials and never validity.
"""

import math
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from statistics import NormalDist, fmean

from pydantic import BaseModel, ValidationError

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.selection_directory import (
    is_selection_directory,
    list_campaign_directories,
)
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.json_documents import read_json

Guide = Campaign | str | Path

RANKING_FILE_NAME = "rank.json"
_MAX_RANKING_BYTES = 50_000_000
# Every checkpoint keeps this much of an equal fraction, which bounds the cost of a wrong prior.
_UNIFORM_WEIGHT = 0.3
_SOFTMAX_SLOPE = 1.8  # for each unit of log odds
# The best-scored checkpoint is expected this far above the requirement, in log odds. The scores'
# own level is not used, since the sim-to-real gap is unknown.
_BEST_LOG_ODDS = 1.4
_REGRESSION_SLOPE = 0.7  # of real log odds on simulated ones
_CHECKPOINT_VARIANCE = 2.0  # of simulated log odds, between checkpoints
_RANK_SCORE_STD = 0.8  # An offline rank is worth this spread of simulated log odds.


class _RankEntry(BaseModel):
    name: str
    rank: int
    possible_ranks: tuple[int, int]


class _Ranking(BaseModel):
    checkpoints: list[_RankEntry]


def compute_priors(scores: Sequence[float]) -> list[tuple[float, float]]:
    """Return each checkpoint's fraction of the error rate, and its predicted log odds.

    Args:
        scores: In log odds of success, up to a common offset.
    """
    gaps = [score - max(scores) for score in scores]
    weights = [math.exp(_SOFTMAX_SLOPE * gap) for gap in gaps]
    return [
        (
            _UNIFORM_WEIGHT / len(scores) + (1 - _UNIFORM_WEIGHT) * weight / sum(weights),
            _BEST_LOG_ODDS + _REGRESSION_SLOPE * gap,
        )
        for weight, gap in zip(weights, gaps, strict=True)
    ]


def score_simulations(names: Sequence[str], guides: Guide | Sequence[Guide]) -> list[float]:
    """Return each checkpoint's simulated log odds of success, shrunk by its sampling error.

    Args:
        names: The checkpoints' policy names.
        guides: Simulated campaigns, their directories, or the directory of a simulated selection.
            They are matched by name if they include these names, and otherwise by position.

    Raises:
        BadInput: They cannot be matched, or a guide is not simulated or has no usable trial.
    """
    campaigns = _match_guides(names, [guides] if isinstance(guides, Guide) else guides)
    counts = list(map(_count_outcomes, campaigns))
    if not any(map(sum, counts)):
        raise Refused("the simulated selection has no trial of these checkpoints; run it first")
    log_odds = [math.log((good + 0.5) / (bad + 0.5)) for good, bad in counts]
    # Without a failure the variance of the log odds is about 2, however many trials ran. Counting
    # one more of each outcome keeps a long unbroken run ahead of a short one. A checkpoint that a
    # selection never tried gets the mean.
    variances = [1 / (g + 1.5) + 1 / (b + 1.5) if g + b else math.inf for g, b in counts]
    mean = fmean(compress(log_odds, map(sum, counts)))
    return [
        (value - mean) * _CHECKPOINT_VARIANCE / (_CHECKPOINT_VARIANCE + variance)
        for value, variance in zip(log_odds, variances, strict=True)
    ]


def score_ranking(names: Sequence[str], path: Path) -> list[float]:
    """Return the normal score of each checkpoint's offline rank. Ties pull the scores together.

    Args:
        names: The checkpoints' policy names.
        path: The rank.json of `robogate rank`, or its directory.

    Raises:
        BadInput: The file is not such a ranking, or lacks one of `names`.
    """
    path = path / RANKING_FILE_NAME if path.is_dir() else path
    try:
        entries = _Ranking.model_validate(read_json(path, _MAX_RANKING_BYTES)).checkpoints
    except ValidationError:
        raise BadInput(
            f"{path} is not the {RANKING_FILE_NAME} that `robogate rank` writes"
        ) from None
    ranks = {entry.name: fmean([entry.rank, fmean(entry.possible_ranks)]) for entry in entries}
    if missing_names := [name for name in names if name not in ranks]:
        raise BadInput(
            f"{path} does not rank {', '.join(missing_names)}; it has {', '.join(ranks):.200}. "
            "Give `robogate rank` each checkpoint as NAME=FILE, with its policy's name"
        )
    if not all(1 <= rank <= len(entries) for rank in ranks.values()):
        raise BadInput(f"{path}: each rank should be from 1 to {len(entries)}; rank them again")
    normal = NormalDist(sigma=_RANK_SCORE_STD)
    return [-normal.inv_cdf((ranks[name] - 0.5) / len(entries)) for name in names]


def _match_guides(names: Sequence[str], guides: Sequence[Guide]) -> list[Campaign]:
    campaigns = []
    for guide in guides:
        if isinstance(guide, Campaign):
            campaigns.append(guide)
        elif is_selection_directory(Path(guide)):
            campaigns += map(Campaign.read, list_campaign_directories(Path(guide)))
        else:
            campaigns.append(Campaign.read(guide))
    guide_names = [campaign.spec.policy.name for campaign in campaigns]
    if all(guide_names.count(name) == 1 for name in names):
        return [campaigns[guide_names.index(name)] for name in names]
    if len(campaigns) != len(names):
        raise BadInput(
            f"expected {len(names)} simulated campaigns, one for each checkpoint, got "
            f"{len(campaigns)}: of {', '.join(guide_names):.200}, for {', '.join(names):.200}"
        )
    return campaigns


def _count_outcomes(guide: Campaign) -> tuple[int, int]:
    """Return the good and bad trials in the operating range. A violation counts as bad."""
    name, trial_index = guide.spec.policy.name, guide.state.trial_index
    if guide.evidence != "sim":
        raise Refused(f"only a simulated campaign can be a prior; that of {name} is from hardware")
    trials = [trial for trial in guide.trials if trial.success is not None]
    # Explore trials are biased towards the boundary, so they count only if there is no other.
    counted = [trial for trial in trials if trial.purpose == "certify" and trial.part is None]
    counted = counted or list(filter(trial_index.is_in_operating_range, trials))
    if not counted and not guide.state.manifest.selection:
        raise Refused(
            f"the simulated campaign of {name} has no finished trial inside the operating range; "
            "run it first"
        )
    good_count = sum(bool(t.success) and not t.has_safety_violation for t in counted)
    return good_count, len(counted) - good_count
