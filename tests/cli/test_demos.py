"""`robogate demos`, and `audit` and `rank` on the datasets that it records."""

import json

import numpy as np
import pytest

from robogate_ros.recordings.demonstrations.formats import read_dataset
from sim_bridge.datasets import convert_to_steps
from sim_bridge.policies.clone_training import train_clone
from tests.sim_bridge.policies.test_servers import FakeServedModel, serve_model

SPEC_YAML = "robot: panda\nconditions: {mass: {range: [0.1, 0.4]}, placement: random}\n"
POLICY_SOURCE = """
import numpy as np
from sim_bridge.policy import ActionChunk

class CameraPolicy:
    cameras = {"wrist": (24, 24)}
    def reset(self, seed): pass
    def act(self, observation):
        image = observation.images["wrist"]
        assert image.shape == (24, 24, 3) and image.any()
        if observation.t > FAILURE_TIME_S:
            raise RuntimeError("out of memory")
        return ActionChunk(np.tile(observation.joints, (4, 1)), np.zeros(4), "joints")
"""


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """The current directory, which holds expert.yaml."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "expert.yaml").write_text(SPEC_YAML)
    return tmp_path


@pytest.fixture(scope="module")
def image_dataset_path(tmp_path_factory, robogate):
    directory = tmp_path_factory.mktemp("images")
    (directory / "expert.yaml").write_text(SPEC_YAML)
    options = ["--out", directory / "demos.hdf5", "--count", 1, "--images", 16, "--seed", 0]
    assert robogate("demos", directory / "expert.yaml", *options).exit_code == 0
    return directory / "demos.hdf5"


@pytest.mark.usefixtures("working_directory")
def test_rank_prefers_expert_to_its_clones(robogate):
    demos_arguments = ["demos", "expert.yaml", "--out", "demos.hdf5"]
    assert robogate(*demos_arguments, "--count", 12, "--seed", 0).exit_code == 0
    assert "does not exist yet" in robogate(*demos_arguments).stderr
    training_episodes = list(map(convert_to_steps, read_dataset("demos.hdf5").episodes[:6]))
    for name, step_count in (("short", 10), ("long", 400)):
        train_clone(training_episodes, hidden=32, steps=step_count).save_weights(f"{name}.npz")
    options = ["--clones=expert.yaml", "--episodes=6-11", "--executed=0:4", "--ensemble=1"]
    checkpoints = ["short.npz", "expert.yaml", "long.npz"]
    ranking = json.loads(robogate("rank", "demos.hdf5", *checkpoints, *options, "--json").stdout)
    assert [entry["name"] for entry in ranking["checkpoints"]] == ["expert", "long", "short"]


def test_demos_writes_no_file_if_policy_keeps_failing(working_directory, robogate, monkeypatch):
    monkeypatch.setattr("sim_bridge.demonstration_recorder.MAX_CONSECUTIVE_FAILURES", 2)
    (working_directory / "slippery.yaml").write_text("conditions: {friction: 0.05, mass: 1.0}")
    result = robogate("demos", "slippery.yaml", "--out", "out/demos.hdf5", "--seed", 0)
    assert result.exit_code == 2 and "failed 2 times in a row" in result.stderr
    assert not list((working_directory / "out").iterdir())


def test_audit_drops_exactly_the_episodes_that_lost_the_object(working_directory, robogate):
    spec = "conditions: {friction: {choices: [0.05, 0.7, 0.8, 0.9]}, mass: 0.5, placement: random}"
    (working_directory / "mixed.yaml").write_text(spec)
    options = ["--count", 16, "--seed", 0, "--keep-failures"]
    robogate("demos", "mixed.yaml", "--out", "demos.hdf5", *options)
    robogate("audit", "demos.hdf5")
    successful_names = []
    for episode in read_dataset("demos.hdf5").episodes:
        goal_errors = episode.fields["object_pose"] - episode.fields["goal_pose"]
        if np.linalg.norm(goal_errors[-1, :3]) < 0.02:
            successful_names.append(episode.name)
    assert len(successful_names) < 16
    assert json.loads((working_directory / "audit/keep.json").read_text()) == successful_names


@pytest.mark.parametrize("kind", ["openpi", "groot"])
def test_rank_queries_policy_server_at_every_frame(
    kind, image_dataset_path, working_directory, robogate
):
    model = FakeServedModel()
    with serve_model(kind, model) as address:
        policy = {"kind": kind, "address": address, "image_size": [16, 16]}
        if kind == "openpi":
            policy["inputs"] = {"joints": "joints", "image": "front"}
        (working_directory / "served.yaml").write_text(f"{SPEC_YAML}policy: {json.dumps(policy)}")
        result = robogate(
            "rank", image_dataset_path, "served.yaml", "expert.yaml", "--executed=0:4", "--json"
        )
    ranking = json.loads(result.stdout)
    assert [entry["name"] for entry in ranking["checkpoints"]] == ["expert", "served"]
    assert len(model.requests) >= ranking["frames"]


def test_rank_passes_images_to_python_policy_and_reports_failing_frame(
    image_dataset_path, working_directory, robogate
):
    for name, failure_time_s in (("works", 99), ("fails", 0.12)):
        source = f"FAILURE_TIME_S = {failure_time_s}\n{POLICY_SOURCE}"
        (working_directory / f"{name}.py").write_text(source)
        (working_directory / f"{name}.yaml").write_text(
            f"{SPEC_YAML}policy: {name}.py:CameraPolicy"
        )
    assert robogate("rank", image_dataset_path, "works.yaml").exit_code == 0
    result = robogate("rank", image_dataset_path, "fails.yaml")
    assert result.exit_code == 2 and "fails, episode demo_0, frame 3" in result.stderr
    assert "out of memory" in result.stderr
