import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros.domain.errors import BadInput
from robogate_ros.report.kit.axis import ChartAxis
from robogate_ros.report.kit.blocks import IntervalCell
from robogate_ros.report.kit.chart import Chart
from robogate_ros.report.kit.formatting import format_percent
from robogate_ros.report.kit.page import Page


def parse_coordinates(svg_path):
    return [float(number) for number in re.findall(r"-?[\d.]+", svg_path)]


def test_chart_maps_values_to_pixels_with_y_upwards():
    chart = Chart(ChartAxis("x", 1, 100, log=True), ChartAxis("y", 0, 4))
    chart.add_line([1, 10, 100], [0, 1, 4])
    midpoint = [(chart.left + chart.right) / 2, chart.bottom - (chart.bottom - chart.top) / 4]
    expected = [chart.left, chart.bottom, *midpoint, chart.right, chart.top]
    assert parse_coordinates(chart.marks[0].path) == expected


def test_chart_leaves_a_gap_at_nan_and_clips_values_out_of_range():
    chart = Chart(ChartAxis("x", 0, 4), ChartAxis("y", 0, 1))
    (mark,) = chart.add_line(range(5), [0, 1, np.nan, np.inf, -9]).marks
    assert re.findall("[A-Za-z]", mark.path) == list("MLML")
    assert set(parse_coordinates(mark.path)[1::2]) == {chart.top, chart.bottom}


def test_chart_omits_empty_marks():
    chart = Chart(ChartAxis("x", 0, 1), ChartAxis("y", 0, 1))
    chart.add_points([], [], label="a").add_line([0], [np.nan], label="b").add_band([], [], [])
    assert not chart.marks


@given(st.floats(1e-6, 1e6), st.floats(1.01, 1e9), st.booleans())
def test_axis_has_two_to_seven_distinct_ticks_within_its_range(low, ratio, is_log):
    values, labels = zip(*ChartAxis("x", low, low * ratio, log=is_log).compute_ticks(), strict=True)
    assert 2 <= len(set(labels)) == len(values) <= 7
    assert low * 0.999 <= min(values) and max(values) <= low * ratio * 1.001


def test_interval_cell_positions_values_within_its_span():
    cell = IntervalCell(0.9, 0.85, 2.0, "", span=(0.8, 1.0))
    assert [cell.to_percent(value) for value in (0.85, 0.9, 2.0)] == [25, 50, 100]


@given(st.floats(0, 1, exclude_min=True, exclude_max=True))
def test_format_percent_never_rounds_to_0_or_100(fraction):
    assert format_percent(fraction) not in ("0%", "0.0%", "100%", "100.0%")


def test_page_write_error_names_the_file_and_leaves_no_temporary_file(tmp_path):
    (tmp_path / "report.html").mkdir()
    with pytest.raises(BadInput, match=r"cannot write the page .*report\.html"):
        Page("kind", "subject", "headline", "answer").write(tmp_path / "report.html")
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
