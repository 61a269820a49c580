import time
from datetime import datetime

import pytest

from robogate_ros import BadInput
from robogate_ros.live.end_time import parse_end_time


@pytest.fixture
def central_european_time():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("23:15", "2027-03-27T23:15:00+01:00"),
        ("22:00:30", "2027-03-27T22:00:30+01:00"),
        ("6:30", "2027-03-28T06:30:00+02:00"),  # The clocks go forward that night.
        ("22:00", "2027-03-28T22:00:00+02:00"),
        ("2027-03-29T06:30", "2027-03-29T06:30:00+02:00"),
    ],
)
def test_time_of_day_is_its_next_local_occurrence(central_european_time, text, expected):
    assert parse_end_time(text, datetime(2027, 3, 27, 22, 0)).isoformat() == expected


@pytest.mark.parametrize("text", ["6", "0630", "25:00", "6:30 pm", "tomorrow", "2027-13-01T06:00"])
def test_other_forms_are_refused(text):
    with pytest.raises(BadInput, match="such as 06:30"):
        parse_end_time(text)


def test_date_that_has_passed_is_refused():
    with pytest.raises(BadInput, match="has passed"):
        parse_end_time("2027-03-27T06:30", datetime(2027, 3, 27, 6, 31))
