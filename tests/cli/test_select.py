"""`robogate select` in simulation, and at a cell without ROS."""

import json
import shutil

import pytest
import yaml

from robogate_ros import Campaign, Selection
from tests.cli.certified_campaign import SPEC_KEYS
from tests.cli.selection_files import CHECKPOINT_NAMES, write_project

POLICY_SOURCE = """
from sim_bridge.expert import ScriptedExpert

def load(checkpoint):
    quality = open(checkpoint).read().split()[0]
    assert quality != "truncated", "unexpected end of file"
    return ScriptedExpert("pick_place") if quality == "good" else Broken()

class Broken:
    def act(self, observation): raise RuntimeError("NaN")
"""
SUCCESS_INPUT, FAILURE_INPUT = "y\nsuccess\n", "y\ndrop\n"


def write_simulated_project(directory, contents):
    (directory / "policy.py").write_text(POLICY_SOURCE)
    policy = {"object": "policy.py:load", "options": {"checkpoint": "checkpoints/act-10k.pt"}}
    spec_path = write_project(directory, contents, evidence="sim", policy=policy)
    pattern = directory / "checkpoints/*.pt"
    return "select", spec_path, "--checkpoints", pattern, "--out", directory / "out", "--seed", 1


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def cell_arguments(tmp_path):
    """The arguments of a selection whose switch command logs to `loaded.txt`."""
    text = f'echo "$1 $ROBOGATE_CHECKPOINT" | tee -a {tmp_path}/loaded.txt'
    return (
        *("select", write_project(tmp_path), "--checkpoints", tmp_path / "checkpoints/*"),
        *("--out", tmp_path / "out", "--switch", write_script(tmp_path / "load.sh", text)),
        *("--seed", 1),
    )


def test_simulation_certifies_a_checkpoint_that_then_guides_a_cell(robogate, tmp_path):
    arguments = write_simulated_project(tmp_path, ("bad", "good", "bad"))
    process = robogate(*arguments, "--json")
    result = json.loads(process.stdout)
    assert (process.exit_code, result["selected_policy"]) == (0, "act-20k")
    assert "one of 3 checkpoints" in (tmp_path / "out/act-20k/report.html").read_text()
    assert "<title>GO (sim): act-20k" in (tmp_path / "out/report.html").read_text()
    assert json.loads(robogate(*arguments, "--json").stdout) == result

    (tmp_path / "real.yaml").write_text(yaml.safe_dump(SPEC_KEYS))
    process = robogate(
        *("select", tmp_path / "real.yaml", *arguments[2:4], "--out", tmp_path / "real"),
        *("--guide", tmp_path / "out", "--switch", "true", "--json"),
        input=SUCCESS_INPUT * 10,
    )
    winner = json.loads(process.stdout)["checkpoints"][0]
    assert (process.exit_code, winner["policy"]) == (0, "act-20k")
    assert winner["error_fraction"] > 0.5


def test_checkpoint_that_cannot_load_freezes_nothing(robogate, tmp_path):
    process = robogate(*write_simulated_project(tmp_path, ("truncated", "good", "bad")))
    assert process.exit_code == 2
    assert "checkpoint act-10k" in process.stderr and "unexpected end of file" in process.stderr
    assert not (tmp_path / "out").exists()


def test_specs_whose_policies_share_a_name_are_named_by_file(robogate, tmp_path):
    paths = [tmp_path / "first.yaml", tmp_path / "second.yaml"]
    for path in paths:
        path.write_text(yaml.safe_dump(SPEC_KEYS | {"evidence": "sim", "policy": "scripted"}))
    process = robogate("select", *paths, "--out", tmp_path / "out", "--json")
    assert {c["policy"] for c in json.loads(process.stdout)["checkpoints"]} == {"first", "second"}


def test_cell_loads_on_a_change_and_stays_blind_until_the_end(robogate, cell_arguments, tmp_path):
    interrupted = robogate(*cell_arguments, input=FAILURE_INPUT + "y\ncollision\n" + "n\n")
    assert interrupted.exit_code == 1 and "act-" not in interrupted.output
    assert not (tmp_path / "out/hooks.log").exists()
    process = robogate(*cell_arguments, input=SUCCESS_INPUT * 10)
    assert process.exit_code == 0 and "eliminated: safety violation" in process.stdout
    selection = Selection.read(tmp_path / "out")
    names = [selection.reveal(trial_id)[0].spec.policy.name for trial_id in selection.trial_ids]
    assert (tmp_path / "loaded.txt").read_text().splitlines() == [
        f"{name} {tmp_path}/checkpoints/{name}.pt"
        for name in (*names[:3], names[2])  # A restart loads again.
    ]


def test_failed_switch_names_no_checkpoint(robogate, cell_arguments, tmp_path):
    write_script(tmp_path / "load.sh", 'echo "cannot load $1"; exit 1')
    process = robogate(*cell_arguments)
    assert process.exit_code == 2 and "act-" not in process.output
    assert "--switch failed; see policy_hooks.log" in process.stderr
    assert "cannot load act-" in (tmp_path / "out/policy_hooks.log").read_text()


def test_raised_budget_resumes_a_moved_project(robogate, cell_arguments, tmp_path, monkeypatch):
    process = robogate(*cell_arguments, "--budget", 8, input=FAILURE_INPUT * 8)
    assert process.exit_code == 4 and "Raise the budget" in " ".join(process.stdout.split())
    moved_directory = shutil.move(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved"))
    monkeypatch.chdir(moved_directory)
    process = robogate(
        *("select", "cell.yaml", "--checkpoints", "checkpoints/*", "--out", "out"),
        *("--switch", "true", "--budget", 40),
        input=SUCCESS_INPUT * 40,
    )
    assert process.exit_code == 0


def test_each_spec_keeps_its_own_hook_when_resumed_in_another_order(robogate, tmp_path):
    paths = [tmp_path / f"{name}.yaml" for name in CHECKPOINT_NAMES]
    for path in paths:
        script = write_script(path.with_suffix(".sh"), f'echo "{path.stem} $1" >> loaded.txt')
        keys = {"policy": path.stem, "hooks": {"load_policy": str(script)}}
        path.write_text(yaml.safe_dump(SPEC_KEYS | keys))
    for ordered_paths in (paths, [*paths[1:], paths[0]]):
        robogate("select", *ordered_paths, "--out", tmp_path / "out", input="n\n")
    pairs = [line.split() for line in (tmp_path / "loaded.txt").read_text().splitlines()]
    assert len(pairs) == 2 and all(hook == policy for hook, policy in pairs)


@pytest.mark.parametrize("is_spec_first", [True, False])
def test_pattern_that_the_shell_has_expanded_works(robogate, tmp_path, is_spec_first):
    spec_path = write_project(tmp_path)
    arguments = ["--checkpoints", *(tmp_path / "checkpoints").iterdir()]
    arguments.insert(0 if is_spec_first else len(arguments), spec_path)
    robogate("select", *arguments, "--out", tmp_path / "out", "--switch", "true", input="n\n")
    for name in CHECKPOINT_NAMES:
        assert Campaign.read(tmp_path / "out" / name).spec.policy.weights.endswith(f"{name}.pt")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cell.yaml --checkpoints checkpoints/*.npz", "matches no file"),
        ("cell.yaml cell.yaml --checkpoints checkpoints/*", "takes one spec"),
        ("cell.yaml checkpoints/act-10k.pt", "give weights as --checkpoints"),
        ("cell.yaml cell.yaml", "given twice"),
        ("cell.yaml --checkpoints checkpoints/*", "give --switch"),
        ("cell.yaml --checkpoints checkpoints/* --switch true --workers 2", "apply to the sim"),
        ("cell.yaml --checkpoints checkpoints/* --switch true --budget 2", "could never certify"),
        ("cell.yaml --checkpoints checkpoints/* --switch true --switch-cost nan", "switch cost"),
        ("server.yaml --checkpoints checkpoints/*", "a spec for each policy server"),
    ],
)
def test_bad_input_is_refused_with_its_fix(robogate, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write_project(tmp_path).parent)
    keys = {"evidence": "sim", "policy": {"kind": "openpi", "address": "127.0.0.1:1"}}
    (tmp_path / "server.yaml").write_text(yaml.safe_dump(SPEC_KEYS | keys))
    process = robogate("select", *arguments.split(), "--out", "out")
    assert process.exit_code == 2 and message in process.stderr
    assert not (tmp_path / "out").exists()


def test_ranking_and_switch_cost_keep_the_favourite_loaded(robogate, cell_arguments, tmp_path):
    entries = [
        {"name": name, "rank": rank, "possible_ranks": [rank, rank]}
        for name, rank in zip(CHECKPOINT_NAMES, (3, 2, 1), strict=True)
    ]
    (tmp_path / "rank.json").write_text(json.dumps({"checkpoints": entries}))
    options = ("--ranking", tmp_path / "rank.json", "--switch-cost", 100, "--json")
    process = robogate(*cell_arguments, *options, input=FAILURE_INPUT + SUCCESS_INPUT * 20)
    result = json.loads(process.stdout)
    assert (result["selected_policy"], result["switches"]) == ("act-30k", 0)


def test_repeated_selection_needs_a_reason_and_shows_it(robogate, cell_arguments, tmp_path):
    assert robogate(*cell_arguments, input="y\ncollision\n" * 3).exit_code == 3
    arguments = (*cell_arguments, "--out", tmp_path / "retry")
    assert "--retry-reason" in robogate(*arguments).stderr
    robogate(*arguments, "--retry-reason", "the fixture had moved", input="n\n")
    assert "the fixture had moved" in Selection.read(tmp_path / "retry").result().summary
