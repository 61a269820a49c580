from pathlib import Path

import pytest

from robogate_ros import Campaign, Refused

SIMULATED_POLICY = {"name": "net", "object": "net.py:Net", "options": {"weights": "a.bin"}}


@pytest.fixture
def open_guided(make_spec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"net.py": "", "a.bin": "1", "copy.bin": "1", "b.bin": "2"}.items():
        Path(name).write_text(text)

    def open_campaign(guide_policy, policy, **keywords):
        guide = Campaign.open(None, make_spec(policy=guide_policy))
        guide.record(guide.propose().id, True)
        spec = make_spec(policy=policy, evidence="hardware")
        return Campaign.open(None, spec, sim=guide, **keywords)

    return open_campaign


@pytest.mark.parametrize(
    ("guide_policy", "policy"),
    [
        ("scripted", "scripted"),
        (SIMULATED_POLICY, {"name": "act", "files": ["copy.bin"]}),
        (SIMULATED_POLICY, SIMULATED_POLICY | {"options": {"weights": "copy.bin"}}),
        (SIMULATED_POLICY, "net"),
        ({"name": "pi", "kind": "openpi"}, {"name": "pi", "files": ["a.bin"]}),
    ],
)
def test_guide_of_the_same_policy_is_accepted(open_guided, guide_policy, policy):
    assert len(open_guided(guide_policy, policy).state.sim_trials) == 1


@pytest.mark.parametrize(
    ("guide_policy", "policy"),
    [
        ("scripted", "act"),
        (SIMULATED_POLICY, {"name": "net", "files": ["b.bin"]}),
        (SIMULATED_POLICY, SIMULATED_POLICY | {"options": {"weights": "b.bin"}}),
        (SIMULATED_POLICY, SIMULATED_POLICY | {"options": {"weights": "a.bin", "gain": 2}}),
        (SIMULATED_POLICY, "act"),
    ],
)
def test_guide_of_another_policy_needs_the_keyword(open_guided, guide_policy, policy):
    with pytest.raises(Refused, match=r"another policy.*--guide-other-policy"):
        open_guided(guide_policy, policy)
    assert len(open_guided(guide_policy, policy, guide_other_policy=True).state.sim_trials) == 1
