import lzma
import os
from pathlib import Path

import pytest

from robogate_ros.system import file_types
from robogate_ros.system.owned_files import FileType, ForeignFileError, is_own_file, write_own_file

STORED_DIRECTORY = Path(__file__).parents[1] / "fixtures/release_0_2_0/stored"
FILE_TYPES = [value for value in vars(file_types).values() if isinstance(value, FileType)]


def list_matching_types(path):
    return [file_type for file_type in FILE_TYPES if is_own_file(path, file_type)]


def test_files_of_release_0_2_0_match_their_type_only(tmp_path):
    model_path = tmp_path / "model.json"
    model_path.write_bytes(lzma.decompress((STORED_DIRECTORY / "risk_model.json.xz").read_bytes()))
    expected_types = {
        model_path: [file_types.MODEL],
        STORED_DIRECTORY / "certified/reference.json": [file_types.REFERENCE],
        STORED_DIRECTORY / "certified/recordings/trial-000001.mcap": [file_types.RECORDING],
        STORED_DIRECTORY / "certified/watch/state.json": [],
    }
    assert {path: list_matching_types(path) for path in expected_types} == expected_types


@pytest.mark.parametrize(
    "content",
    [b"", b"[1, 2]\n", b"\xff\xfe", b'{"decision": "GO"}', b'{"dataset":' + b"[" * 10**5],
    ids=["empty", "list", "binary", "missing keys", "nested"],
)
def test_other_content_matches_no_type(tmp_path, content):
    (path := tmp_path / "audit.json").write_bytes(content)
    assert list_matching_types(path) == []


@pytest.mark.parametrize("create_path", [os.mkdir, os.mkfifo])
def test_special_file_is_not_replaced(tmp_path, create_path):
    create_path(path := tmp_path / "report.html")
    with pytest.raises(ForeignFileError, match="is not a page"):
        write_own_file(path, "text", file_types.PAGE)
    assert (list(tmp_path.iterdir()), path.is_file()) == ([path], False)
