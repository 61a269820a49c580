"""The spec's `hooks`, and what is refused before a campaign starts."""

import pytest
import yaml

from robogate_ros import BadInput, Spec
from robogate_ros.live.hooks.config import build_hook_config


@pytest.fixture
def load_spec(tmp_path):
    for name, text, mode in [
        ("my hook.sh", "#!/bin/sh\n", 0o755),
        ("plain.sh", "#!/bin/sh\n", 0o644),
        ("bare.sh", "exit 0\n", 0o755),
    ]:
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(mode)

    def write_and_load(hooks, **keys):
        data = {"conditions": {"mass": {"range": [0.1, 1]}}, "hooks": hooks} | keys
        (tmp_path / "spec.yaml").write_text(yaml.safe_dump(data))
        return Spec.load(tmp_path / "spec.yaml")

    return write_and_load


def test_each_form_of_a_hook_survives_a_round_trip(load_spec, tmp_path):
    hooks = {
        "setup_trial": "./my hook.sh",
        "run_policy": {"command": "echo 'a b' $HOME", "timeout": 7},
        "reset_cell": ["sleep", 0.5],
        "timeout": 9,
    }
    spec = load_spec(hooks)
    assert Spec.from_dict(spec.to_dict()) == spec
    section = build_hook_config([spec], None).cell_hooks
    assert [section.get_command(name) for name in ("setup_trial", "run_policy", "reset_cell")] == [
        ("./my hook.sh",),
        ("echo", "a b", "$HOME"),
        ("sleep", "0.5"),
    ]
    assert (section.get_timeout_s("run_policy"), section.get_timeout_s("notify")) == (7, 9)
    assert section.directory == str(tmp_path)


@pytest.mark.parametrize(
    ("hooks", "expected_message"),
    [
        ({"setup": "true"}, "did you mean 'setup_trial'"),
        ({"notify": "echo a | tee b"}, "no shell runs a hook"),
        ({"notify": "echo 'a"}, "cannot be split"),
        ({"notify": []}, "at least 1"),
        ({"notify": None}, "no value is given"),
        ({"notify": {"command": "true", "timeout": 0}}, "greater than 0"),
        ({"notify": "./missing.sh"}, "hooks.notify.*there is no file"),
        ({"notify": "./plain.sh"}, "chmod"),
        ({"notify": "./bare.sh"}, "#!/bin/sh"),
        ({"notify": "bare.sh"}, "write ./bare.sh"),
    ],
)
def test_hook_that_cannot_run_is_refused(load_spec, hooks, expected_message):
    with pytest.raises(BadInput, match=expected_message):
        build_hook_config([load_spec(hooks)], None)


def test_conditions_that_share_a_variable_are_refused(load_spec):
    spec = load_spec({"notify": "true"}, conditions={"part x": {"range": [0, 1]}, "part_x": 2})
    with pytest.raises(BadInput, match="ROBOGATE_CONDITION_PART_X"):
        build_hook_config([spec], None)


@pytest.mark.parametrize(
    ("old_hooks", "new_hooks", "switch", "expected_message"),
    [
        ({"run_policy": "true"}, {"notify": "true"}, None, "in all specs or in none"),
        ({"setup_trial": "echo a"}, {"setup_trial": "echo b"}, "true", "equal in all specs"),
        ({"notify": "true"}, {"notify": "true"}, None, "no hook selects the policy"),
        ({"load_policy": "true"}, {"load_policy": "true"}, "true", "give one of them"),
    ],
)
def test_hooks_of_a_comparison_must_select_the_policy_without_showing_it(
    load_spec, old_hooks, new_hooks, switch, expected_message
):
    specs = load_spec(old_hooks, policy="old"), load_spec(new_hooks, policy="new")
    with pytest.raises(BadInput, match=expected_message):
        build_hook_config(specs, None, switch)
