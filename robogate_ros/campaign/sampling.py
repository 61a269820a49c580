"""Random draws that depend only on the campaign's seed, so that a resumed campaign repeats them."""

import zlib
from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.conditions import Conditions, Region
from robogate_ros.domain.space import ConditionSpace

_BLOCK_SIZE = 64
_SEED_LIMIT = 2**31


def create_generator(seed: int, stream_name: str, index: int = 0) -> np.random.Generator:
    """Return a generator that is independent for each `seed`, `stream_name` and `index`."""
    return np.random.default_rng([seed, zlib.crc32(stream_name.encode()), index])


def derive_trial_seed(seed: int, trial_id: int) -> int:
    """Return the seed of the trial `trial_id` in a campaign whose seed is `seed`."""
    return int(create_generator(seed, "trial", trial_id).integers(_SEED_LIMIT))


class ConditionSampler:
    """An infinite i.i.d. sample of the operating distribution. Item i is (conditions, seed).

    Args:
        space: The conditions and their operating distribution.
        seed: The campaign's seed.
        stream_name: Samplers with different names are independent.
        included_region: If given, sample only inside this region.
        excluded_regions: Sample only outside these regions.
    """

    def __init__(
        self,
        space: ConditionSpace,
        seed: int,
        stream_name: str,
        included_region: Region | None = None,
        excluded_regions: Sequence[Region] = (),
    ) -> None:
        self._space, self._seed, self._stream_name = space, seed, stream_name
        self._included_region, self._excluded_regions = included_region, excluded_regions
        self._block_index = -1
        self._block: list[tuple[Conditions, int]] = []

    def __getitem__(self, index: int) -> tuple[Conditions, int]:
        block_index, offset = divmod(index, _BLOCK_SIZE)
        if block_index != self._block_index:
            rng = create_generator(self._seed, self._stream_name, block_index)
            matrix = self._space.sample_operating(
                rng, _BLOCK_SIZE, self._included_region, self._excluded_regions
            )
            seeds = rng.integers(_SEED_LIMIT, size=_BLOCK_SIZE).tolist()
            self._block = list(zip(self._space.to_rows(matrix), seeds, strict=True))
            self._block_index = block_index
        return self._block[offset]
