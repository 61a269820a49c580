"""Specs for the checkpoints that a pattern matches."""

from pathlib import Path

import pytest

from robogate_ros import BadInput, Spec
from robogate_ros.domain.checkpoint_specs import (
    build_checkpoint_names,
    build_checkpoint_specs,
    expand_checkpoint_patterns,
    find_checkpoint_path,
)


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files("a.pt", "b.pt", "config.json", "policy.py")


def write_files(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {path}")
    return list(map(Path, names))


def build_policies(policy):
    spec = Spec.from_dict({"policy": policy, "conditions": {"mass": {"range": [0.1, 0.2]}}})
    return [s.policy for s in build_checkpoint_specs(spec, Path(), [Path("a.pt"), Path("b.pt")])]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("run/10k.pt run/20k.pt", "10k 20k"),
        ("run/010/model/w.bin run/020/model/w.bin", "010 020"),
        ("x/10/w.pt x/20/w.pt y/10/w.pt", "x-10 x-20 y-10"),
        ("run/w.1 run/w.2", "w.1 w.2"),
        ("x/y/w.pt y/x/w.pt", "w-1 w-2"),
    ],
)
def test_names_are_short_and_distinct(paths, expected):
    assert build_checkpoint_names(write_files(*paths.split())) == expected.split()


def test_matches_are_in_natural_order_without_a_link_to_one():
    write_files("run/900/model/w", "run/1000/model/w", "odd[1].pt")
    Path("run/0last").symlink_to("1000")
    paths = expand_checkpoint_patterns(["run/*/model", "run/900/model", "odd[1].pt"])
    assert list(map(str, paths)) == ["odd[1].pt", "run/900/model", "run/1000/model"]


@pytest.mark.parametrize(
    "policy",
    [
        "act",
        "clone",
        {"name": "act", "files": ["a.pt", "config.json"]},
        {"kind": "ros", "files": "config.json"},
        {"object": "policy.py:P", "options": {"path": "a.pt", "device": "cpu"}},
        {"object": "policy.py:P", "options": {"config": "config.json", "checkpoint": None}},
        {"object": "policy.py:P", "options": {"net": {"ckpt_path": "?", "ckpt_format": "pt"}}},
        {"object": "policy.py:P", "options": {"model": "a.pt", "config": "config.json"}},
    ],
)
def test_each_policy_loads_and_freezes_only_its_own_checkpoint(policy):
    policies = build_policies(policy)
    assert [find_checkpoint_path(p) for p in policies] == [Path(f"{n}.pt").resolve() for n in "ab"]
    fingerprints = [p.compute_fingerprint() for p in policies]
    Path("a.pt").write_text("retrained")
    assert policies[0].compute_fingerprint() != fingerprints[0]
    assert policies[1].compute_fingerprint() == fingerprints[1]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("scripted", "loads weights"),
        ("policy.py:P", "none does"),
        ({"object": "policy.py:P", "options": {"x": "a.pt", "y": "b.pt"}}, "could be x or y"),
    ],
)
def test_policy_without_one_key_for_weights_is_refused(policy, message):
    with pytest.raises(BadInput, match=message):
        build_policies(policy)
