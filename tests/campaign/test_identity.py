"""Frozen content, as a verdict, a trial and a resume check it, wherever the project lies."""

import json
import os
import shutil
import threading
from contextlib import closing

import pytest
import yaml

from robogate_ros import BadInput, Campaign, Comparison, Refused, Spec
from robogate_ros.campaign import frozen_parts
from robogate_ros.campaign.relocation import locate_spec_paths
from robogate_ros.campaign.state import CampaignState
from robogate_ros.campaign.store import CampaignStore, StoreRecord
from robogate_ros.domain import file_digests, policy_files
from robogate_ros.domain.policy_files import FileScan, HashRule

SPEC = {
    "policy": {"name": "act", "files": ["ckpt"]},
    "robot": "arm.yaml",
    "conditions": {"mass": {"range": [0.1, 0.4]}},
    "explore": {"trials": 0},
    "gate": {"success_rate": 0.5},
    "monitor": {"demonstrations": "demos"},
    "evidence": "hardware",
}


@pytest.fixture
def project(tmp_path):
    files = {
        "cell.yaml": yaml.safe_dump(SPEC),
        "arm.yaml": "extends: base.yaml",
        "base.yaml": "extends: ur5e",
        "ckpt/weights.bin": "v1",
        "demos/episode.mcap": "1",
    }
    for name, text in files.items():
        (tmp_path / "lab" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "lab" / name).write_text(text)
    return tmp_path / "lab"


@pytest.fixture
def certified_project(project, run_to_completion):
    with open_campaign(project) as campaign:
        assert run_to_completion(campaign).decision == "GO"
    return project


def open_campaign(project, name="runs/act", **overrides):
    spec = Spec.load(project / "cell.yaml").replace(**overrides)
    return Campaign.open(project / name, spec, seed=0)


def read_verdict(project):
    return Campaign.read(project / "runs/act").verdict()


@pytest.mark.parametrize(
    ("name", "text", "difference"),
    [
        ("ckpt/weights.bin", "v2", "source or weights"),
        ("arm.yaml", "{extends: base.yaml, max_payload: 1}", "robot.max_payload: 5.0 -> 1.0"),
        ("base.yaml", "extends: fr3", "robot.family: ur -> franka"),
        ("base.yaml", "[", "robot: "),
    ],
)
def test_changed_content_has_no_go_until_restored(
    certified_project, robogate, name, text, difference
):
    campaign, path = Campaign.read(certified_project / "runs/act"), certified_project / name
    assert campaign.verdict().decision == "GO"
    original_text, status = path.read_text(), path.stat()
    path.write_text(text)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert campaign.verdict().decision == "UNDECIDED" and difference in campaign.verdict().summary
    result = robogate("status", campaign.directory, "--json")
    assert result.exit_code == 4 and difference in json.loads(result.stdout)["summary"]
    with pytest.raises(BadInput, match=difference):
        Campaign.open(campaign.directory, campaign.spec)
    path.write_text(original_text)
    assert campaign.verdict().decision == "GO"


def test_names_paths_and_topics_may_change(certified_project):
    project = certified_project
    (project / "left.yaml").write_text("{extends: ur5e, namespace: left, topics: {wrench: /ft}}")
    (project / "ckpt").rename(project / "weights")
    (project / "demos").rename(project / "recorded")
    overrides = {
        "robot": str(project / "left.yaml"),
        "policy": {"name": "act", "files": ["weights"], "folder": str(project)},
        "monitor": {"demonstrations": str(project / "recorded")},
    }
    assert read_verdict(project).decision == "UNDECIDED"
    open_campaign(project, **overrides).close()
    assert read_verdict(project).decision == "GO"


def test_urdf_is_frozen(project):
    joint = (
        '<joint name="j" type="revolute"><parent link="base_link"/><child link="tool0"/>'
        '<axis xyz="0 0 1"/><limit lower="-1" upper="1" velocity="1" effort="9"/></joint>'
    )
    urdf = f'<robot name="r"><link name="base_link"/><link name="tool0"/>{joint}</robot>'
    (project / "arm.yaml").write_text("{urdf: arm.urdf, gripper: robotiq_2f85}")
    (project / "arm.urdf").write_text(urdf)
    open_campaign(project).close()
    (project / "arm.urdf").write_text(urdf.replace('"9"', '"90"'))
    with pytest.raises(Refused, match=r"robot\.urdf"):
        open_campaign(project)


def test_demonstrations_and_scoring_rules_bind_a_resume_only(certified_project, monkeypatch):
    (certified_project / "demos/episode.mcap").write_text("2")
    monkeypatch.setattr(frozen_parts, "SCORING_RULES_VERSION", 99)
    with pytest.raises(Refused, match=r"monitor\.demonstrations: .*scoring_rules_version: .* 99"):
        open_campaign(certified_project)
    assert read_verdict(certified_project).decision == "GO"


def test_baseline_may_move_and_continue_but_not_be_replaced(project):
    def run_baseline(outcomes):
        with open_campaign(project, "old/act") as campaign:
            for success in outcomes:
                campaign.record(campaign.propose("certify").id, success)

    def open_candidate(baseline_name):
        gate = {"success_rate": 0.5, "baseline": str(project / baseline_name)}
        open_campaign(project, gate=gate).close()

    run_baseline([True, False] * 10)
    open_candidate("old/act")
    run_baseline([True])
    (project / "old").rename(project / "archive")
    open_candidate("archive/act")
    run_baseline([True] * 20)
    with pytest.raises(Refused, match=r"gate\.baseline\.results_hash"):
        open_candidate("old/act")


def test_baseline_and_comparison_need_the_same_profile_by_content(certified_project):
    gate = {"success_rate": 0.5, "baseline": str(certified_project / "runs/act")}
    open_campaign(certified_project, "same", robot="ur5e", gate=gate).close()
    (certified_project / "base.yaml").write_text("extends: ur10e")
    with pytest.raises(Refused, match=r"same cell.*robot\."):
        open_campaign(certified_project, "other", gate=gate)
    with (
        open_campaign(certified_project, "other") as candidate,
        pytest.raises(Refused, match="same cell"),
    ):
        Comparison(Campaign.read(certified_project / "runs/act"), candidate)


def test_trials_on_changed_weights_never_count(project):
    weights = project / "ckpt/weights.bin"
    with open_campaign(project) as campaign:
        first, second, third, fourth = (trial.id for trial in campaign.propose_batch(4))
        campaign.start(second)
        weights.write_text("v2")
        for call in (campaign.propose, lambda: campaign.start(third)):
            with pytest.raises(Refused, match="source or weights"):
                call()
        with pytest.raises(Refused, match="void"):
            campaign.record(first, True)
        weights.write_text("v1")
        with pytest.raises(Refused, match="void"):
            campaign.record(second, False, "collision")
        campaign.start(third)
        campaign.record(third, True)
        for success in (True, None):
            with pytest.raises(Refused, match="must stay void"):
                campaign.correct(first, success, "it looked fine")
        assert [trial.outcome for trial in campaign.trials] == ["void", "void", "success", None]
        assert campaign.trial(second).has_safety_violation and campaign.trial(fourth).is_pending


@pytest.mark.parametrize("text", ["v1", "v2", "longer"])
def test_background_rehash_blocks_only_record(certified_project, monkeypatch, text):
    monkeypatch.setattr(policy_files, "_MIN_SAMPLED_BYTES", 0)
    is_overwritten = text != "v1"
    weights, may_finish = certified_project / "ckpt/weights.bin", threading.Event()
    hash_file = file_digests._hash_file
    with open_campaign(certified_project) as campaign:
        campaign.identity.use_background_thread(on_wait=may_finish.set)
        trial_id = campaign.propose("explore").id
        monkeypatch.setattr(
            file_digests, "_hash_file", lambda *args: may_finish.wait(30) and hash_file(*args)
        )
        weights.write_text(text)
        campaign.check_policy()
        assert campaign.verdict().decision == ("UNDECIDED" if is_overwritten else "GO")
        assert not may_finish.is_set()
        void_fields = campaign.identity.get_void_fields(campaign.trial(trial_id))
        assert may_finish.is_set() and bool(void_fields) == is_overwritten


def test_go_on_many_files_is_checked_at_every_call(project, run_to_completion):
    for index in range(100):
        (project / "ckpt" / str(index)).write_text("")
    with open_campaign(project, evidence="sim") as campaign:
        assert run_to_completion(campaign).decision == "GO"
        (project / "ckpt/50").write_text("1")
        assert campaign.verdict().decision == "UNDECIDED"


def test_copied_project_checks_its_own_files(certified_project, tmp_path):
    copy = shutil.copytree(certified_project, tmp_path / "cell/prod")
    (certified_project / "ckpt/weights.bin").write_text("v2")
    (certified_project / "base.yaml").write_text("extends: fr3")
    assert read_verdict(copy).decision == "GO"
    (certified_project / "ckpt/weights.bin").write_text("v1")
    (copy / "ckpt/weights.bin").write_text("v2")
    assert read_verdict(copy).decision == "UNDECIDED"
    shutil.rmtree(copy / "ckpt")
    assert "cannot read" in read_verdict(copy).summary
    shutil.rmtree(certified_project)
    assert read_verdict(copy).decision == "UNDECIDED"


def test_renamed_project_resumes_and_can_move_again(certified_project, tmp_path):
    spec_hash = read_verdict(certified_project).spec_hash
    project = certified_project.rename(tmp_path / "second")
    open_campaign(project).close()
    project = project.rename(tmp_path / "third")
    spec = Campaign.read(project / "runs/act").spec
    assert spec == Spec.load(project / "cell.yaml") and read_verdict(project).decision == "GO"
    with Campaign.open(None, spec) as campaign:
        assert campaign.verdict().spec_hash == spec_hash


def test_campaign_copied_alone_checks_the_original_or_says_so(certified_project, tmp_path):
    archive = shutil.copytree(certified_project / "runs/act", tmp_path / "archive/2027/act")
    (certified_project / "ckpt/weights.bin").write_text("v2")
    assert Campaign.read(archive).verdict().decision == "UNDECIDED"
    shutil.rmtree(certified_project)
    campaign = Campaign.read(archive)
    assert campaign.verdict().decision == "GO" and "not checked" in campaign.verdict().summary
    with pytest.raises(Refused, match="not checked"):
        campaign.check_policy()


def test_paths_are_located_without_a_stored_directory(project, tmp_path):
    data = Spec.load(project / "cell.yaml").to_dict()
    assert locate_spec_paths(data, None, project / "runs/act") == data
    copy = shutil.copytree(project, tmp_path / "prod")
    expected = Spec.load(copy / "cell.yaml").to_dict()
    assert locate_spec_paths(data, None, copy / "runs/act") == expected


def test_campaign_of_release_0_2_0_is_verified_by_its_own_rule(project, tmp_path):
    (project / "ckpt/.hidden").write_text("1")
    spec = Spec.load(project / "cell.yaml")
    policy_hash = spec.policy.compute_fingerprint(FileScan(HashRule.NO_HIDDEN_FILES))
    terms = {"seed": 0, "policy_hash": policy_hash, "spec_hash": "0" * 64, "version": "0.2.0"}
    with closing(CampaignStore(project / "runs/act", write=True)) as store:
        data = {"spec": spec.to_dict(), "terms": terms}
        CampaignState(store).append_records(StoreRecord("opened", None, data))
    copy = shutil.copytree(project, tmp_path / "prod")
    (copy / "ckpt/.hidden").write_text("2")
    with open_campaign(copy) as campaign:
        campaign.record(campaign.propose().id, False)
        assert campaign.verdict().policy_hash == policy_hash
    with pytest.raises(Refused, match="retry"):
        open_campaign(copy, "runs/again")
    (copy / "ckpt/weights.bin").write_text("v2")
    assert "source or weights" in read_verdict(copy).summary


@pytest.mark.parametrize(
    ("policy", "evidence", "is_noted"),
    [
        ("act", "hardware", True),
        ({"name": "act", "files": ["empty"]}, "hardware", True),
        ({"name": "act", "files": ["ckpt"]}, "hardware", False),
        ("act", "sim", False),
    ],
)
def test_hardware_verdict_says_when_no_file_identifies_the_policy(
    project, monkeypatch, policy, evidence, is_noted
):
    monkeypatch.chdir(project)
    os.mkdir("empty")
    with open_campaign(project, policy=policy, evidence=evidence) as campaign:
        assert ("No file identifies the policy" in campaign.verdict().summary) == is_noted
