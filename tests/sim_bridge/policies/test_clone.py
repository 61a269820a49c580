import json
from dataclasses import replace

import numpy as np
import pytest

from robogate_ros import BadInput, Spec
from sim_bridge.bench import Bench, Job
from sim_bridge.policies.clone import ClonedPolicy
from sim_bridge.policies.clone_training import train_clone
from sim_bridge.policies.expert_demonstrations import record_demonstrations
from sim_bridge.policies.managed import ManagedPolicy

SPEC = Spec.from_dict({"conditions": {"mass": {"range": [0.1, 0.3]}}})


@pytest.fixture(scope="module")
def demonstrations():
    return list(record_demonstrations(SPEC, 30))


@pytest.fixture(scope="module")
def clone(demonstrations):
    return train_clone(demonstrations, hidden=64, steps=2500)


def count_successes(policy, count):
    with Bench(SPEC, ManagedPolicy(policy, policy.execute)) as bench:
        jobs = [Job({"placement": "random"}, seed) for seed in range(count)]
        return sum(bench.simulate_episode(job).truth.success for job in jobs)


def test_clone_generalizes_to_unseen_placements_only_after_training(demonstrations, clone):
    assert count_successes(clone, 12) >= 10
    assert count_successes(train_clone(demonstrations, hidden=64, steps=3), 2) == 0


def test_clone_actions_are_translation_equivariant(demonstrations, clone):
    observation, shift = demonstrations[0][8].observation, np.array([0.05, -0.02, 0, 0, 0, 0, 0])
    pose_fields = ("tool_pose", "tool_target", "object_pose", "goal_pose")
    shifted = replace(
        observation, **{name: getattr(observation, name) + shift for name in pose_fields}
    )
    assert clone.act(shifted).targets == pytest.approx(
        clone.act(observation).targets + shift, abs=1e-5
    )


def test_saved_weights_are_plain_arrays_with_same_predictions(demonstrations, clone, tmp_path):
    clone.save_weights(tmp_path / "clone.npz")
    with np.load(tmp_path / "clone.npz", allow_pickle=False) as arrays:
        assert {arrays[name].dtype.kind for name in arrays} <= {"f", "i"}
    observations = [step.observation for step in demonstrations[0]]
    loaded = ClonedPolicy.load_weights(tmp_path / "clone.npz")
    assert (loaded.predict_chunks(observations)[0] == clone.predict_chunks(observations)[0]).all()


def test_load_weights_rejects_other_files(tmp_path):
    (tmp_path / "text.npz").write_text("hello")
    np.savez(tmp_path / "other.npz", a=1)
    np.savez(tmp_path / "objects.npz", format=np.array({}, dtype=object))
    for name in ("text.npz", "other.npz", "objects.npz", "absent.npz"):
        with pytest.raises(BadInput, match=name):
            ClonedPolicy.load_weights(tmp_path / name)


def test_clone_command_trains_on_kept_episodes_and_never_overwrites(robogate, tmp_path):
    spec, data, out = tmp_path / "spec.yaml", tmp_path / "demos.hdf5", tmp_path / "clone.npz"
    spec.write_text("conditions: {mass: {range: [0.1, 0.3]}}")
    assert robogate("demos", spec, "--out", data, "--count", 3).exit_code == 0
    command = ("clone", spec, "--out", out, "--data", data, "--keep", "0,2", "--steps", 5, "--json")
    assert json.loads(robogate(*command).stdout)["episodes"] == 2
    assert len(ClonedPolicy.load_weights(out).weights) == 3
    assert robogate(*command).exit_code == 2
