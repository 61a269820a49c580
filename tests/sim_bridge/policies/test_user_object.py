import psutil
import pytest

from robogate_ros import BadInput, Refused
from sim_bridge.bench import Bench, Job

POLICY_SOURCE = """
import os, sys
from dataclasses import replace
import numpy as np
from sim_bridge.expert import ScriptedExpert

class FaultyPolicy(ScriptedExpert):
    def __init__(self, gain):
        super().__init__()
        assert gain == 2
    def reset(self, seed):
        self.seed, self.shift = seed, np.random.normal(scale=0.002)
    def act(self, observation):
        goal_pose = observation.goal_pose + [self.shift, *[0] * 6]
        chunk = super().act(replace(observation, goal_pose=goal_pose))
        while self.seed == 1:
            pass
        if self.seed == 2:
            raise KeyError("wrist")
        if self.seed == 3:
            chunk.targets[0, 0] = np.nan
        if self.seed == 4:
            return replace(chunk, targets=chunk.targets[:, :3])
        if self.seed == 5:
            os._exit(9)
        if self.seed == 6:
            sys.exit(1)
        return chunk.targets if self.seed == 7 else chunk
"""
CAUSES_BY_SEED = {
    1: "hung",
    2: "KeyError: 'wrist' (faulty.py, line 19)",
    3: "NaN",
    4: "wrong shape",
    5: "exit code 9",
    6: "SystemExit",
    7: "not an ActionChunk",
}


def test_policy_fault_fails_its_trial_with_cause_and_next_trial_is_unaffected(
    build_policy_spec, tmp_path
):
    (tmp_path / "faulty.py").write_text(POLICY_SOURCE)
    initial_children = set(psutil.Process().children())
    spec = build_policy_spec(
        {"object": "faulty.py:FaultyPolicy", "options": {"gain": 2}, "timeout": 3}
    )
    with Bench(spec) as bench:
        first_truth = bench.simulate_episode(Job({}, 0)).truth
        assert first_truth.success
        for seed, cause in CAUSES_BY_SEED.items():
            result = bench.run(Job({}, seed))
            assert result.failure_mode == "policy_error"
            assert cause in result.truth.cause
        repeated_truth = bench.simulate_episode(Job({}, 0)).truth
        assert (repeated_truth.object_poses.values == first_truth.object_poses.values).all()

        bench.run(Job({}, 5))
        (tmp_path / "faulty.py").write_text(POLICY_SOURCE + "\n# retrained")
        with pytest.raises(Refused, match="changed while it ran"):
            bench.run(Job({}, 0))
    assert set(psutil.Process().children()) <= initial_children


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("class Net: pass", "no method act"),
        ("class Net: act, cameras = None, {'top': (8, 8)}", "front or wrist"),
        (None, "cannot read"),
    ],
)
def test_unloadable_policy_raises_bad_input(build_policy_spec, tmp_path, source, message):
    if source:
        (tmp_path / "net.py").write_text(source)
    with pytest.raises(BadInput, match=message):
        Bench(build_policy_spec("net.py:Net"))
