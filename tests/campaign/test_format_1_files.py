"""Format 1 reads with its side files, even on read-only media, and migrates atomically."""

import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from robogate_ros import BadInput, Campaign
from tests.campaign.campaign_machine import run_until_killed

STORED_DIRECTORY = Path(__file__).parents[1] / "fixtures/release_0_2_0/stored"
# root ignores file modes unless it drops CAP_DAC_OVERRIDE.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.geteuid() == 0)
READING_SCRIPT = """
import json, sys
from robogate_ros import Campaign
print(json.dumps([Campaign.read(path).trial(1).outcome for path in sys.argv[1:]]))
"""


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(STORED_DIRECTORY / "withdrawn", tmp_path / "withdrawn")


def read_format(directory):
    with closing(sqlite3.connect(directory / "campaign.db")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def read_contents(directory):
    campaign = Campaign.read(directory)
    safety = campaign.safety.read_state()
    cell_state = campaign.safety.read_cell_state("watch")
    return campaign.trials, safety.withdrawals, safety.latches, safety.violations, cell_state


def insert_row(connection, kind, trial_id, data):
    with connection:
        row = kind, trial_id, json.dumps(data)
        connection.execute("INSERT INTO log VALUES (NULL, 0, ?, ?, ?)", row)


def migrate_store(campaign):
    campaign.safety.save_cell_state("another cell", {})


def test_first_write_moves_the_side_files_into_the_store(directory, tmp_path):
    (directory / "stop.txt").write_text("force 72 N over the limit of 60 N")
    expected = _, withdrawals, latches, violations, cell_state = read_contents(directory)
    assert list(withdrawals) == ["watch", "withdrawals/e2ac4bb6.txt"]
    assert latches == {"live": "force 72 N over the limit of 60 N", "watch": "emergency stop"}
    assert [(violation.cell, violation.kind) for violation in violations] == [("live", "limit")]
    assert cell_state == json.loads((directory / "watch/state.json").read_text())
    with Campaign.open_for_review(directory) as campaign:
        assert read_format(directory) == 1
        migrate_store(campaign)
    assert read_format(directory) == 2
    shutil.copy(directory / "campaign.db", tmp_path)
    assert read_contents(tmp_path) == read_contents(directory) == expected
    assert not list(directory.glob("withdrawals/*"))


def test_files_that_may_be_a_persons_are_left_as_they_are(directory):
    paths = [directory / name for name in ("stop.txt", "withdrawals/notes.txt", "campaign.lock")]
    for path in paths:
        path.write_text("my notes")
    with Campaign.open(directory, Campaign.read(directory).spec) as campaign:
        migrate_store(campaign)
    assert [path.read_text() for path in paths] == ["my notes"] * 3


def test_latched_input_fault_is_no_violation(directory):
    (directory / "stop.txt").write_text("the agent was killed while go was true")
    assert Campaign.read(directory).verdict().violations == ()


def test_kill_at_any_statement_of_the_migration_loses_nothing(directory, tmp_path):
    expected, formats = read_contents(directory), []
    for statement_count in itertools.count():
        copy = shutil.copytree(directory, tmp_path / str(statement_count))
        exit_code = run_until_killed(
            lambda copy=copy: Campaign.open_for_review(copy), migrate_store, statement_count
        )
        assert read_contents(copy) == expected
        formats.append(read_format(copy))
        if exit_code != -signal.SIGKILL:
            break
    assert exit_code == 0 and len(formats) > 15
    assert formats == [1] * statement_count + [2]


def test_side_file_that_outlives_its_import_stays_cleared(directory, tmp_path):
    backup = shutil.copytree(directory, tmp_path / "backup")
    with Campaign.open_for_review(directory) as campaign:
        for cell in campaign.safety.read_state().withdrawals:
            campaign.safety.clear_withdrawal(cell)
    shutil.copy(directory / "campaign.db", backup)
    assert Campaign.read(backup).verdict().decision == "GO"
    (backup / "withdrawals/0123abcd.txt").touch()
    assert Campaign.read(backup).verdict().decision == "NO_GO"


def test_damaged_state_file_gives_no_verdict(directory):
    (directory / "watch/state.json").write_text('{"withdrawn": "emerg')
    with pytest.raises(BadInput, match="may have held a withdrawal"):
        Campaign.read(directory).verdict()


def test_store_in_wal_mode_reads_from_read_only_media_and_migrates(directory, tmp_path):
    with closing(sqlite3.connect(directory / "campaign.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        checkpointed = shutil.copytree(directory, tmp_path / "checkpointed")
        insert_row(connection, "corrected", 1, {"outcome": "failure"})
        killed = shutil.copytree(directory, tmp_path / "killed")
    (killed / "campaign.db-shm").unlink()
    for path in (*checkpointed.iterdir(), *killed.iterdir(), checkpointed, killed):
        path.chmod(0o555)
    command = [*UNPRIVILEGED, sys.executable, "-c", READING_SCRIPT, checkpointed, killed]
    assert json.loads(subprocess.check_output(command)) == ["success", "failure"]
    reader = Campaign.read(directory)
    with Campaign.open_for_review(directory) as campaign:
        campaign.correct(1, True, "the video")
    assert reader.refresh() and reader.trial(1).success
    assert read_format(directory) == 2


def test_numpy_id_and_repeated_proposal_read_as_their_writer_saw_them(directory):
    trial_id = len(Campaign.read(directory).trials) + 1
    proposal = {"purpose": "certify", "conditions": Campaign.read(directory).trial(1).conditions}
    with closing(sqlite3.connect(directory / "campaign.db")) as connection:
        for _ in range(2):
            insert_row(connection, "proposed", trial_id, proposal | {"seed": 1})
        insert_row(connection, "started", np.int64(trial_id).tobytes(), {"state": "started"})
    with Campaign.open_for_review(directory) as campaign:
        migrate_store(campaign)
    trials = Campaign.read(directory).trials
    assert (len(trials), trials[-1].state) == (trial_id, "started")
