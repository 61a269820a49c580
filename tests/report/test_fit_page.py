import numpy as np

from robogate_ros import RiskModel
from robogate_ros.report.fit_page import write_fit_report
from robogate_ros.risk.findings import summarise
from tests.report.html_document import read_page
from tests.report.synthetic_campaign import build_spec


def test_fit_page_has_a_map_and_failure_modes_but_no_verdict(tmp_path):
    spec = build_spec()
    matrix = spec.space.from_unit_cube(np.random.default_rng(0).random((700, 3)))
    successes = matrix[:, 1] < 0.8
    modes = [None if success else "seal_lost" for success in successes]
    model = RiskModel.fit(spec, matrix, successes, modes)
    findings = summarise(model)
    path = write_fit_report(tmp_path / "fit.html", "trials.csv", model, findings, None)
    text = read_page(path).text
    assert findings.danger_zones[0].text in text and "not a verdict" in text
    assert "Success over mass and" in text and "A random 600 of 700" in text
    assert f"seal lost {findings.failures} (100%) mass above" in text
