"""A project with three checkpoints, for the tests of selections."""

import yaml

from robogate_ros import Selection, Spec
from tests.cli.certified_campaign import SPEC_KEYS

CHECKPOINT_NAMES = ("act-10k", "act-20k", "act-30k")


def write_project(directory, contents=("bad", "good", "bad"), **spec_keys):
    """Write cell.yaml, and checkpoints/NAME.pt with each of `contents`. Return the spec's path."""
    (directory / "checkpoints").mkdir()
    for name, content in zip(CHECKPOINT_NAMES, contents, strict=True):
        (directory / f"checkpoints/{name}.pt").write_text(f"{content} {name}")
    (directory / "cell.yaml").write_text(yaml.safe_dump(SPEC_KEYS | spec_keys))
    return directory / "cell.yaml"


def open_selection(directory, evidence="hardware"):
    """Open `directory / "out"` on the checkpoints that `write_project` has written."""
    policies = [
        {"name": name, "weights": f"checkpoints/{name}.pt", "folder": str(directory)}
        for name in CHECKPOINT_NAMES
    ]
    specs = [
        Spec.from_dict(SPEC_KEYS | {"policy": policy, "evidence": evidence}) for policy in policies
    ]
    return Selection.open(directory / "out", specs, seed=1)


def run_trials(selection, max_count=1000):
    """Run at most `max_count` trials, in which only act-20k succeeds."""
    for _ in range(max_count):
        if selection.finished:
            break
        trial = selection.propose()
        is_success = selection.reveal(trial.id)[0].spec.policy.name == "act-20k"
        selection.record(trial.id, is_success, None if is_success else "drop")
