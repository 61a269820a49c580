"""A copy of the store has every acknowledged record, or is named as damaged."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from robogate_ros import BadInput, Campaign

PAGE_SIZE = 4096


@pytest.fixture
def store_bytes(tmp_path, make_spec, run_to_completion):
    """The store while it is GO, and after a correction to NO_GO, both read while it is open."""
    path = tmp_path / "original/campaign.db"
    with Campaign.open(path.parent, make_spec(), seed=0) as campaign:
        assert run_to_completion(campaign).decision == "GO"
        before = path.read_bytes()
        campaign.correct(4, False, "the video shows it " * 300, "collision")
        return before, path.read_bytes()


@pytest.fixture
def read_copy(tmp_path):
    """A function that returns the decision of a store's bytes, or "damaged"."""

    def read_decision(content):
        (tmp_path / "campaign.db").write_bytes(content)
        try:
            return Campaign.read(tmp_path).verdict().decision
        except BadInput as error:
            assert "truncated" in str(error) or "is not a robogate campaign" in str(error)
            return "damaged"

    return read_decision


def test_copy_of_an_open_store_has_the_last_record(store_bytes, read_copy):
    assert list(map(read_copy, store_bytes)) == ["GO", "NO_GO"]


def test_truncated_store_is_named_at_every_length(store_bytes, read_copy):
    content = store_bytes[1]
    sizes = [0, 1, 99, *range(PAGE_SIZE, len(content), PAGE_SIZE)]
    sizes += range(len(content) - PAGE_SIZE, len(content), 511)
    assert {read_copy(content[:size]) for size in sizes} == {"damaged"}


def test_store_with_a_zeroed_tail_never_reads_go(store_bytes, read_copy):
    content = store_bytes[1]
    sizes = range(len(content) - 4 * PAGE_SIZE, len(content), 701)
    decisions = {read_copy(content[:size].ljust(len(content), b"\0")) for size in sizes}
    assert "damaged" in decisions and "GO" not in decisions


def test_copy_that_overlaps_a_write_is_whole_or_named(store_bytes, read_copy):
    before, after = store_bytes
    offsets = range(PAGE_SIZE, len(before), PAGE_SIZE)
    for offset in offsets:
        for first, second in ((before, after), (after, before)):
            if read_copy(first[:offset] + second[offset:]) == "GO":
                assert first[:offset] + second[offset : len(before)] == before
    assert read_copy(after[: 2 * PAGE_SIZE] + before[2 * PAGE_SIZE :]) == "damaged"


def test_changed_byte_in_a_record_is_named(store_bytes, read_copy):
    assert read_copy(store_bytes[1].replace(b'"collision"', b'"collisiom"')) == "damaged"


def test_deleted_last_record_is_named(store_bytes, tmp_path):
    with closing(sqlite3.connect(tmp_path / "original/campaign.db")) as connection:
        connection.executescript("DROP TRIGGER no_delete; DELETE FROM log WHERE kind = 'corrected'")
    with pytest.raises(BadInput, match="its last record is 89, expected 90"):
        Campaign.read(tmp_path / "original")


def test_damaged_store_is_not_resumed_or_modified(store_bytes, tmp_path, make_spec):
    (path := tmp_path / "campaign.db").write_bytes(content := store_bytes[1][:-100])
    for open_writer in (Campaign.open_for_review, lambda path: Campaign.open(path, make_spec())):
        with pytest.raises(BadInput, match="truncated"):
            open_writer(tmp_path)
    assert path.read_bytes() == content


def test_copy_with_a_hot_journal_rolls_back_to_the_last_commit(store_bytes, tmp_path):
    original = tmp_path / "original"
    with closing(sqlite3.connect(original / "campaign.db")) as connection:
        connection.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the file
        connection.execute("UPDATE head SET seq = seq + 1")
        connection.execute("UPDATE reserve SET data = randomblob(400000)")
        copy = shutil.copytree(original, tmp_path / "copy")
    assert (copy / "campaign.db").read_bytes() != store_bytes[1]
    assert Campaign.read(copy).trials == Campaign.read(original).trials
