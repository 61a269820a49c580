"""Trial tables as users and `robogate export` write them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros import BadInput, Campaign, Spec
from robogate_ros.domain.tables import read_table
from robogate_ros.recordings.trial_table import read_trials
from robogate_ros.report.exports import write_csv


def read_csv_trials(directory, text, **options):
    (directory / "trials.csv").write_text(text)
    return read_trials(directory / "trials.csv", **options)


def export_campaign(directory, spec, count, note=""):
    with Campaign.open(None, spec, seed=0) as campaign, (directory / "out.csv").open("w") as file:
        for trial in campaign.propose_batch(count, "certify"):
            campaign.record(trial.id, trial.id % 3 > 0, note=note)
        write_csv(campaign, file)
    return directory / "out.csv", [trial.conditions for trial in campaign.trials]


@pytest.mark.parametrize(
    ("header", "success_code", "failure_code"),
    [
        ("Result (0 = OK)", 0, 1),
        ("Outcome [1: fail]", 0, 1),
        ("Result (1=pass 2=fail)", 1, 2),
        ("Failed (1=yes)", 0, 1),
        ("Success (1=yes)", 1, 0),
    ],
)
def test_header_legend_defines_the_outcome_codes(tmp_path, header, success_code, failure_code):
    table = read_csv_trials(
        tmp_path, f"mass,{header}\n1,{success_code}\n2,{failure_code}\n4,{success_code}\n"
    )
    assert table.successes.tolist() == [True, False, True]


def test_dash_is_rejected_if_only_one_outcome_is_written(tmp_path):
    with pytest.raises(BadInput, match="line 3: success is -, and only one outcome"):
        read_csv_trials(tmp_path, "mass,success\n1,yes\n2,-\n4,yes\n")
    assert read_csv_trials(tmp_path, "mass,success\n1,yes\n2,-\n4,no\n").unlabelled_row_count == 1


def test_column_named_part_is_a_condition(tmp_path):
    table = read_csv_trials(tmp_path, "part,success\ncup,yes\ntin,no\ncup,yes\n")
    assert table.spec.space.names == ("part",)


def test_json_numbers_in_strings_are_parsed(tmp_path):
    rows = [{"mass": f"0.{digit}", "success": str(digit % 2)} for digit in (1, 2, 5)]
    (tmp_path / "t.json").write_text(json.dumps([*rows[:2], rows[2] | {"remarks": "late"}]))
    table = read_trials(tmp_path / "t.json")
    assert table.spec.conditions["mass"].range == (0.1, 0.5)
    assert table.successes.tolist() == [True, False, True]
    slots = read_csv_trials(tmp_path, "slot,success\n1_2,yes\n2_1,no\n").spec.conditions["slot"]
    assert slots.choices == ("1_2", "2_1")


def test_export_round_trips_conditions_with_reserved_names(tmp_path):
    conditions = {
        "part": {"choices": ["cup", "tin"]},
        "object_id": {"choices": ["-x", "+x"]},
        "time": {"range": [0, 1]},
        "grip": 20,
    }
    spec = Spec.from_dict({"conditions": conditions})
    path, rows = export_campaign(tmp_path, spec, 20)
    assert spec.space.to_rows(read_trials(path, spec).matrix) == rows
    assert read_trials(path).spec.space.names == ("condition_part", "object_id", "time")


@given(st.text('=+-@a,;|"\t\n', max_size=8))
def test_export_round_trips_and_escapes_any_note(tmp_path_factory, note):
    spec = Spec.from_dict({"conditions": {"mass": {"range": [0, 1]}}})
    note = f"={note}a"
    path, _ = export_campaign(tmp_path_factory.mktemp("export"), spec, 2, note)
    assert path.read_text().count("'=") == 2
    assert read_table(path).columns["note"] == [note, note]
