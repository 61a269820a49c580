"""`robogate fit`, and the tables that it accepts."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros import BadInput, Campaign, RiskModel
from robogate_ros.recordings.trial_table import read_trials
from robogate_ros.report.exports import write_csv
from tests.risk.grasp_problem import build_spec, get_condition_matrix


@pytest.fixture
def table_rows():
    rng = np.random.default_rng(0)
    masses = np.exp(rng.uniform(np.log(0.05), np.log(2), 80)).round(4).tolist()
    return [
        {"mass": mass, "shape": ["box", "can"][index % 2], "success": mass < 0.5}
        for index, mass in enumerate(masses)
    ]


def write_table(directory, rows, **extra_columns):
    """Write trials.csv. Each extra column is a function of the row and its index."""
    rows = [
        row | {name: compute_cell(row, index) for name, compute_cell in extra_columns.items()}
        for index, row in enumerate(rows)
    ]
    path = directory / "trials.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_fit_prints_the_findings_and_saves_a_model(robogate, table_rows, tmp_path):
    table_path, output_directory = write_table(tmp_path, table_rows), tmp_path / "out"
    output = robogate("fit", table_path, "--out", output_directory, "--folds", 2, "--json").stdout
    result = json.loads(output)
    assert result["validation"]["auc"] > 0.98
    assert result["danger_zones"][0]["limits"]["mass"] == pytest.approx([0.5, 2], rel=0.2)
    assert result == json.loads((output_directory / "fit.json").read_text())
    assert result["danger_zones"][0]["text"] in (output_directory / "fit.html").read_text()
    model = RiskModel.load(output_directory / "model.json")
    rows = [{"mass": mass, "shape": "box"} for mass in (0.1, 1.5)]
    assert model.p_success(rows).round().tolist() == [1, 0]
    output = robogate("fit", table_path, "--out", output_directory, "--folds", 0).stdout
    assert "Danger: mass above" in output


def test_fit_rejects_a_single_fold(robogate, table_rows, tmp_path):
    table_path = write_table(tmp_path, table_rows)
    result = robogate("fit", table_path, "--out", tmp_path / "out", "--folds", 1)
    assert result.exit_code == 2 and "--folds should be 2 or more" in result.stderr
    assert not (tmp_path / "out").exists()


def test_fit_refuses_to_overwrite_its_input(robogate, table_rows, tmp_path):
    (tmp_path / "fit.json").write_text(json.dumps(table_rows))
    result = robogate("fit", tmp_path / "fit.json", "--out", tmp_path)
    assert result.exit_code == 2 and "overwritten" in result.stderr
    assert json.loads((tmp_path / "fit.json").read_text()) == table_rows


def test_read_trials_excludes_result_columns_by_name_and_by_leakage(table_rows, tmp_path):
    noise = np.random.default_rng(1).random(len(table_rows))
    path = write_table(
        tmp_path,
        table_rows,
        **{"Cycle time (s)": lambda row, index: noise[index]},
        line=lambda row, index: index + 1,
        gap=lambda row, index: (
            noise[index] * (0.002 if row["success"] else 0.2) + 0.01 * (not row["success"])
        ),
        snag=lambda row, index: "no" if row["success"] or index % 3 else "yes",
        lost_at=lambda row, index: "" if row["success"] else noise[index],
        why=lambda row, index: "fine" if row["success"] else ["fell", "stuck"][index % 2],
        place_error=lambda row, index: noise[index // 2],
        drop_height=lambda row, index: noise[-index],
    )
    table = read_trials(path)
    # Mass also determines the outcome, and stays a condition because it is evenly distributed.
    assert table.spec.space.names == ("mass", "shape", "drop_height")
    assert table.spec.conditions["mass"].scale == "log"
    assert read_trials(path, conditions=["Gap"]).spec.space.names == ("Gap",)
    assert read_trials(path, ignore=["shape"]).excluded_columns["shape"] == "ignored"


@given(
    st.sampled_from([("Yes", "No"), ("PASS", "FAIL"), ("s", "f"), ("1", "0"), ("T", "F")]),
    st.lists(st.sampled_from([True, False, None]), min_size=3, max_size=20),
    st.sampled_from([",", ";", "\t"]),
)
def test_read_trials_accepts_common_outcome_labels(tmp_path_factory, labels, outcomes, separator):
    outcomes = [True, False, *outcomes]
    cells = {True: labels[0], False: labels[1], None: "void"}
    lines = [f"{index**2}{separator} {cells[outcome]} " for index, outcome in enumerate(outcomes)]
    path = tmp_path_factory.mktemp("table") / "trials.csv"
    path.write_text("\r\n".join([f"\ufeffload{separator}Result", "", *lines]), encoding="utf-8")
    table = read_trials(path, conditions=["load"])
    assert table.successes.tolist() == [outcome for outcome in outcomes if outcome is not None]
    assert table.unlabelled_row_count == outcomes.count(None)


def test_read_trials_inverts_a_failure_column(tmp_path):
    (tmp_path / "trials.csv").write_text("mass,failed\n1,yes\n2,no\n4,no\n")
    assert read_trials(tmp_path / "trials.csv").successes.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass,done\n1,1\n2,0\n", "--outcome: mass, done"),
        ("mass,success\n1,yes\n2,maybe\n", "line 3: success is 'maybe'"),
        ("mass,success\n1,yes\n2,\n", "line 3: success is blank"),
        ("mass,status\n1,0\n2,1\n", "1 could mean success or failure"),
        ("mass,success,result\n1,yes,pass\n2,yes,fail\n", "line 3: success and result disagree"),
        ("mass,success\n1,yes\n2 kg,no\n3,no\n", "line 3: mass should be a number, got '2 kg'"),
        ("mass,success\n1,yes\n,no\n3,no\n4,no\n", "line 3: mass should be a number, got nothing"),
        ("trial,success\n1,yes\n2,no\n", "no column is a condition"),
    ],
)
def test_fit_rejects_an_ambiguous_table_with_its_location(robogate, tmp_path, text, message):
    path = tmp_path / "trials.csv"
    path.write_text(text)
    with pytest.raises(BadInput, match=message):
        read_trials(path)
    assert robogate("fit", path, "--out", tmp_path / "out").exit_code == 2
    assert not (tmp_path / "out").exists()


def test_read_trials_recovers_the_conditions_of_an_exported_campaign(tmp_path):
    spec, path = build_spec(explore={"sampler": "lhs", "trials": 30}), tmp_path / "trials.csv"
    with Campaign.open(None, spec, seed=0) as campaign, path.open("w") as file:
        for index in range(30):
            campaign.record(campaign.propose().id, index % 3 > 0, measures={"wobble": index % 7})
        write_csv(campaign, file)
        expected_matrix = get_condition_matrix(spec, campaign.trials)
    assert read_trials(path).spec.space.names == spec.space.names
    assert read_trials(path, spec).matrix == pytest.approx(expected_matrix)


def test_read_trials_excludes_the_result_columns_of_public_tables(public_data_directory):
    robogate_table = read_trials(
        public_data_directory / "robogate_ur5e/ur5e_failure_dictionary.json"
    )
    expected_names = {"mass", "ik_noise", "grip_threshold", "obstacles", "placement"}
    assert set(robogate_table.spec.space.names) == expected_names
    assert robogate_table.successes.sum() == 7432
    assert set(robogate_table.failure_modes) == {None, "grasp_miss"}
    apple_table = read_trials(
        public_data_directory / "ur5e_apple_picks/trials.csv", group="base_pose"
    )
    assert apple_table.spec.space.names == ("x", "y", "z", "roll", "pitch")
