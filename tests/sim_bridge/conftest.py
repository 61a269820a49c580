import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
import yaml

SMALL_SPEC = {
    "conditions": {
        "friction": {"range": [0.05, 1.2], "scale": "log", "operating": [0.7, 1.2]},
        "mass": {"range": [0.2, 2.0], "operating": [0.2, 0.4]},
    },
    "explore": {"trials": 14},
    "gate": {"success_rate": 0.6, "confidence": 0.8, "max_trials": 20},
}


@pytest.fixture(scope="session")
def write_spec(tmp_path_factory):
    """`write_spec(gate={...})` writes the small spec, with overrides, in a new directory."""

    def write_file(**overrides):
        path = tmp_path_factory.mktemp("spec") / "spec.yaml"
        path.write_text(yaml.safe_dump(SMALL_SPEC | overrides))
        return path

    return write_file


@pytest.fixture(scope="session")
def read_trial_records():
    """Returns every trial record in a campaign directory, without the timestamps."""

    def read_records(directory):
        query = (
            "SELECT kind, trial, log.data, attachment.data FROM log "
            "LEFT JOIN attachment USING (seq) WHERE trial IS NOT NULL ORDER BY seq"
        )
        with closing(sqlite3.connect(directory / "campaign.db")) as database:
            return database.execute(query).fetchall()

    return read_records


@pytest.fixture(scope="session")
def reference_run(robogate, write_spec):
    """One uninterrupted `robogate run` of the small spec, with seed 5 and one worker."""
    spec_path = write_spec()
    directory = spec_path.parent / "run"
    result = robogate("run", spec_path, "--out", directory, "--seed", 5)
    return SimpleNamespace(spec_path=spec_path, directory=directory, result=result)
