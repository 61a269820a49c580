"""The stateful property test. ROBOGATE_MACHINE_SEEDS=0:1000 runs 100,000 operations."""

import os
import shutil
from collections import Counter
from contextlib import closing

import pytest

from tests.campaign.campaign_machine import EXIT_CODES, OPERATION_WEIGHTS, CampaignMachine

SEEDS = range(*map(int, os.environ.get("ROBOGATE_MACHINE_SEEDS", "0:4").split(":")))
OPERATIONS_PER_SEED = 100
HARDWARE_SEED_STRIDE = 25  # Its hazard predictions and its report fit models, which is slow.


@pytest.mark.timeout(300 + 10 * len(SEEDS))
def test_campaign_agrees_with_the_reference_model(tmp_path):
    counts = Counter()
    for seed in SEEDS:
        evidence = "sim" if seed % HARDWARE_SEED_STRIDE else "hardware"
        with closing(CampaignMachine(tmp_path / f"seed-{seed}", seed, evidence)) as machine:
            machine.run_operations(OPERATIONS_PER_SEED)
            if evidence == "hardware":
                machine.check_report()
        counts += machine.counts
        shutil.rmtree(machine.root)
    print(dict(counts))
    assert counts.keys() == OPERATION_WEIGHTS.keys() | EXIT_CODES.keys()
