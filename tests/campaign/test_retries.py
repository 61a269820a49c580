import shutil
from pathlib import Path

import pytest

from robogate_ros import Campaign, Comparison, Refused

POLICY = {"name": "act", "files": ["weights.bin"]}


@pytest.fixture
def open_campaign(make_spec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("weights.bin").write_text("v1")
    Path("copy.bin").write_text("v1")
    Path("other.bin").write_text("v2")

    def open_sibling(name, outcomes=(), seed=None, retry_reason="", **overrides):
        spec = make_spec(**{"policy": POLICY, "evidence": "hardware"} | overrides)
        with Campaign.open(f"runs/{name}", spec, seed=seed, retry_reason=retry_reason) as campaign:
            for success in outcomes:
                campaign.record(campaign.propose().id, success)
            return campaign

    return open_sibling


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"retry_reason": "  "},
        {"gate": {"max_trials": 900}, "explore": {"trials": 5}},
        {"monitor": {"timeout": 16}},
        {"policy": {"name": "act-final", "files": ["copy.bin"]}},
    ],
)
def test_retry_is_refused_and_leaves_no_directory(open_campaign, overrides):
    open_campaign("first", [True])
    with pytest.raises(Refused, match=r"runs/first, which is UNDECIDED.*gate\.max_trials"):
        open_campaign("second", **overrides)
    assert not Path("runs/second").exists()


@pytest.mark.parametrize(
    "overrides",
    [
        {"policy": {"name": "act", "files": ["other.bin"]}},
        {"gate": {"success_rate": 0.8}},
        {"robot": "fr3"},
        {"evidence": "sim"},
    ],
)
def test_another_policy_or_requirement_is_no_retry(open_campaign, overrides):
    open_campaign("first", [False])
    assert open_campaign("second", **overrides).verdict().attempts == 1


def test_reason_and_attempts_are_in_every_later_verdict(open_campaign):
    open_campaign("first", [False])
    open_campaign("second", [False], retry_reason="loose fixture")
    shutil.rmtree("runs/first")
    open_campaign("third", retry_reason="worn pads")
    open_campaign("third", [True])
    open_campaign("second", [True])
    verdict = Campaign.read("runs/third").verdict()
    assert (verdict.attempts, verdict.retry_reason) == (3, "worn pads")
    assert "attempt 3" in verdict.summary and "worn pads" in verdict.summary


def test_campaigns_opened_in_advance_are_retries_once_one_has_run(open_campaign):
    spec = open_campaign("first").spec
    with Campaign.open("runs/second", spec) as campaign:
        assert campaign.verdict().attempts == 1
        open_campaign("first", [False])
        with pytest.raises(Refused, match="retry"):
            campaign.propose()
    with pytest.raises(Refused, match="retry"):
        open_campaign("second")
    assert open_campaign("second", [True], retry_reason="new pads").verdict().attempts == 2


def test_standing_go_needs_no_reason_and_a_withdrawn_one_does(open_campaign):
    gate = {"success_rate": 0.5}
    assert open_campaign("first", [True] * 10, gate=gate).verdict().decision == "GO"
    assert open_campaign("second", gate=gate).verdict().attempts == 2
    with Campaign.open_for_review("runs/first") as campaign:
        campaign.safety.withdraw_go("watch", "too many drops")
    with pytest.raises(Refused, match="NO_GO"):
        open_campaign("third", gate=gate)


def test_policy_without_files_is_refused_after_a_failure(open_campaign):
    open_campaign("first", [True], policy="act")
    assert open_campaign("second", [False], policy="act").verdict().attempts == 2
    with pytest.raises(Refused, match="runs/second"):
        open_campaign("third", policy="act")


def test_unreadable_siblings_are_ignored(open_campaign):
    for name, content in (("empty", b""), ("text", b"not a database" * 100)):
        Path("runs", name).mkdir(parents=True)
        Path("runs", name, "campaign.db").write_bytes(content)
    Path("runs/notes.txt").write_text("")
    assert open_campaign("first").verdict().attempts == 1


def test_comparison_of_a_policy_with_itself_resumes(open_campaign):
    spec = open_campaign("first", [False]).spec
    for _ in range(3):
        with Comparison.open("runs/comparison", spec, spec) as comparison:
            comparison.record(comparison.propose().id, False)
    assert [campaign.verdict().attempts for campaign in comparison.campaigns] == [1, 1]
