import json
from pathlib import Path

import pytest

from robogate_ros import BadInput, RiskModel
from tests.risk.grasp_problem import sample_trials


def test_loaded_model_and_its_prior_predict_exactly_as_saved(fitted_model, tmp_path):
    trials = sample_trials(fitted_model.spec, 10)
    rows, successes = [trial.conditions for trial in trials], [trial.success for trial in trials]
    model = RiskModel.fit(fitted_model.spec, rows, successes, prior=fitted_model)
    model.save(tmp_path / "model.json")
    loaded_model = RiskModel.load(tmp_path / "model.json")
    assert loaded_model.p_success(rows).tolist() == model.p_success(rows).tolist()
    assert loaded_model.prior.likely_failure(rows) == fitted_model.likely_failure(rows)


def test_format_1_model_predicts_as_it_did_when_saved():
    model = RiskModel.load(Path(__file__).with_name("model-format-1.json"))
    rows = [
        {"friction": friction, "mass": mass, "shape": "box"}
        for friction, mass in ((0.1, 0.3), (0.3, 0.9))
    ]
    assert model.p_success(rows) == pytest.approx([0.7325635, 0.3608994], abs=1e-5)
    assert (len(model.successes), len(model.prior.successes)) == (12, 20)


def test_save_writes_through_a_symbolic_link(fitted_model, tmp_path):
    (tmp_path / "latest.json").symlink_to("model.json")
    fitted_model.save(tmp_path / "latest.json")
    assert (tmp_path / "latest.json").is_symlink()
    assert RiskModel.load(tmp_path / "model.json").failure_modes == fitted_model.failure_modes


@pytest.mark.parametrize(
    ("corruption", "message"),
    [
        ({"format": "other"}, "its format is 'other', expected"),
        ({"flukes": [1]}, r"'flukes' has shape \(1,\), expected"),
        ({"causes": None}, ""),
        ({"causes": []}, "0 particles"),
        ({"failure_modes": []}, "'failure_modes' has 0 entries, expected 1500"),
        ({"corrections": [{"columns": [[9] * 4], "values": [[]]}]}, "column 9, expected 0 to 4"),
    ],
)
def test_load_rejects_a_corrupt_model(fitted_model, tmp_path, corruption, message):
    path = tmp_path / "model.json"
    fitted_model.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | corruption))
    with pytest.raises(BadInput, match=f"{message}.*fit and save the model again"):
        RiskModel.load(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": "robog', "invalid JSON"), ("[" * 100_000, "levels deep")],
    ids=["truncated", "nested"],
)
def test_load_rejects_invalid_json(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(BadInput, match=f"model.json: .*{message}"):
        RiskModel.load(tmp_path / "model.json")
