import json

import pytest

from tests.offline.dataset_writers import write_hdf5, write_lerobot
from tests.offline.synthetic_episodes import generate_episodes


def read_file_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("file_format", ["lerobot", "hdf5"])
def test_audit_writes_keep_list_without_modifying_dataset(file_format, robogate, tmp_path):
    episodes = generate_episodes(3, seed=1, release_s=4.2, task="<i>")
    episodes += generate_episodes(7, task="<i>")
    data_directory, output_directory = tmp_path / "data", tmp_path / "out"
    data_directory.mkdir()
    if file_format == "hdf5":
        path = write_hdf5(data_directory / "demos.hdf5", episodes)
        expected_keep_list = [f"demo_{index}" for index in range(3, 10)]
    else:
        path = write_lerobot(data_directory, episodes)
        expected_keep_list = list(range(3, 10))
    original_contents = read_file_contents(data_directory)
    arguments, keep_path = (
        ["audit", path, "--out", output_directory],
        output_directory / "keep.json",
    )

    result = robogate(*arguments)
    assert result.exit_code == 0 and "gripper opens mid-carry at 4.2 s" in result.stdout
    assert json.loads(keep_path.read_text()) == expected_keep_list
    html = (output_directory / "audit.html").read_text("utf-8")
    assert "Keep 7 of 10" in html and "<i><" not in html

    result = robogate(*arguments, "--keep-share", 0.5, "--json")
    assert json.loads(result.stdout) == json.loads((output_directory / "audit.json").read_text())
    assert set(json.loads(keep_path.read_text())) < set(expected_keep_list)
    assert "8 or more" in robogate(*arguments, "--episodes", keep_path).stderr
    assert "never altered" in robogate("audit", path, "--out", path / "audit").stderr
    assert read_file_contents(data_directory) == original_contents


def test_audit_does_not_replace_an_edited_keep_list(robogate, tmp_path):
    path = write_hdf5(tmp_path / "demos.hdf5", generate_episodes(8))
    arguments, keep_path = ("audit", path, "--out", tmp_path), tmp_path / "keep.json"
    assert robogate(*arguments).exit_code == 0
    keep_path.write_text('["demo_1"]\n')
    contents = read_file_contents(tmp_path)
    assert "keep.json exists, and is not a" in robogate(*arguments).stderr
    assert read_file_contents(tmp_path) == contents
