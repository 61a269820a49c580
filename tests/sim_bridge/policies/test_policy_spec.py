import shutil

import pytest

from robogate_ros import BadInput, Campaign, Refused, Spec
from sim_bridge.policies import create_policy

SPEC = """
policy: {object: "net.py:Net", options: {model: {checkpoint: ckpt}, log: log.txt}, writes: log.txt,
         files: stats.json}
conditions: {mass: {range: [0.1, 0.3]}}
"""


@pytest.fixture
def project_directory(tmp_path):
    files = {
        "spec.yaml": SPEC,
        "net.py": "import numpy\nfrom layers.dense import Dense\n",
        "layers/dense.py": "import shapes\n",
        "shapes.py": "",
        "ckpt/weights.bin": "1",
        "stats.json": "{}",
        "log.txt": "",
        "notes.py": "",
    }
    for name, text in files.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    return tmp_path / "project"


@pytest.mark.parametrize(
    "name", ["net.py", "layers/dense.py", "shapes.py", "ckpt/weights.bin", "ckpt/new", "stats.json"]
)
def test_resume_refuses_changed_policy_file(project_directory, name):
    Campaign.open(project_directory / "run", Spec.load(project_directory / "spec.yaml")).close()
    with (project_directory / name).open("a") as file:
        file.write("# changed\n")
    with pytest.raises(Refused, match="source or weights"):
        Campaign.open(project_directory / "run", Spec.load(project_directory / "spec.yaml"))


def test_fingerprint_ignores_logs_unrelated_files_and_location(project_directory):
    Campaign.open(
        project_directory / "run", Spec.load(project_directory / "spec.yaml"), seed=7
    ).close()
    (project_directory / "log.txt").write_text("a line")
    (project_directory / "notes.py").write_text("# a note")
    moved_directory = project_directory.rename(project_directory.with_name("moved_directory"))
    with Campaign.open(
        moved_directory / "run", Spec.load(moved_directory / "spec.yaml")
    ) as campaign:
        assert campaign.seed == 7


def test_verdict_is_readable_without_policy_files(project_directory):
    spec = Spec.load(project_directory / "spec.yaml")
    Campaign.open(project_directory / "run", spec).close()
    fingerprint = spec.policy.compute_fingerprint()
    shutil.rmtree(project_directory / "ckpt")
    (project_directory / "net.py").unlink()
    assert Campaign.read(project_directory / "run").verdict().policy_hash == fingerprint


def test_fingerprint_hashes_module_without_importing_it(build_policy_spec, tmp_path):
    (tmp_path / "net").mkdir()
    (tmp_path / "net/__init__.py").write_text("raise SystemExit")
    policy = build_policy_spec({"object": "net.arm:Net"}).policy
    initial_fingerprint = policy.compute_fingerprint()
    (tmp_path / "net/arm.py").write_text("")
    assert policy.compute_fingerprint() != initial_fingerprint


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"kind": "opnpi"}, "openpi"),
        ({"kind": "openpi", "adress": "x"}, "did you mean 'address'"),
        ({"name": "act", "address": "x"}, "needs `kind` to be openpi or groot"),
        ({"kind": "python"}, "file.py:Name"),
        ({"kind": "groot", "timeout": 0}, "timeout"),
        ({"kind": "openpi", "inputs": {"state": ["joints", "wrist"]}}, "inputs.state"),
    ],
)
def test_invalid_policy_section_error_names_its_key(build_policy_spec, policy, message):
    with pytest.raises(BadInput, match=message):
        build_policy_spec(policy)


@pytest.mark.parametrize("policy", ["act-40k", "scriptd", {"name": "act-40k"}, {"kind": "ros"}])
def test_create_policy_never_substitutes_expert(build_policy_spec, policy):
    with pytest.raises(BadInput, match=r"cannot run|needs topics"):
        create_policy(build_policy_spec(policy))
