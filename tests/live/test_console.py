"""The console's key handling and rendering, without an agent."""

from types import SimpleNamespace

import pytest
from rich.console import Console
from rich.text import Text

from robogate_ros import BadInput
from robogate_ros.domain import ros_names
from robogate_ros.live.console.keys import KeyHandler
from robogate_ros.live.console.loop import OperatorConsole
from robogate_ros.live.console.screen import format_condition_value, render_screen
from robogate_ros.live.console.snapshot import AgentSnapshot

STATE = {"trial_id": "7", "purpose": "certify", "mass": "0.31234567", "unit.mass": "kg"}


def build_snapshot(phase, **overrides):
    return AgentSnapshot(STATE | {"trial.phase": phase} | overrides, is_connected=True)


def press_keys(keys, snapshot, handler=None):
    """Return the `result` of each request that `keys` complete."""
    handler = handler or KeyHandler()
    return [request.result for key in keys if (request := handler.handle_key(key, snapshot))]


def render_text(snapshot, previous_conditions=()):
    console = Console(width=80, record=True)
    console.print(render_screen(snapshot, KeyHandler(), dict(previous_conditions), Text()))
    return console.export_text()


@pytest.mark.parametrize("phase", ["proposed", "loading"])
@pytest.mark.parametrize("key", "sfv")
def test_outcome_key_is_refused_before_the_start(key, phase):
    with pytest.raises(BadInput, match="has not started"):
        press_keys(key, build_snapshot(phase))


def test_failure_mode_applies_to_the_trial_of_its_question():
    handler = KeyHandler()
    assert press_keys("f", build_snapshot("running"), handler) == []
    (result,) = press_keys("3", build_snapshot("running", trial_id="8"), handler)
    assert result.items() >= {"trial_id": "7", "outcome": "failure", "failure_mode": "drop"}.items()


def test_escape_cancels_a_question_and_typed_text_is_not_a_command():
    snapshot = build_snapshot("running", **{"last.trial_id": "6"})
    assert press_keys("f\x1bus\x1b", snapshot) == []
    (result,) = press_keys("uvsqk\x7f\n", snapshot)
    assert result == {"trial_id": "6", "outcome": "void", "reason": "sq"}


def test_achieved_value_is_sent_for_the_trial_of_its_question():
    handler = KeyHandler()
    assert press_keys("emass = 0.3", build_snapshot("running"), handler) == []
    (result,) = press_keys("\n", build_snapshot("running", trial_id="8"), handler)
    assert result == {"trial_id": "7", "outcome": "setup", "achieved.mass": "0.3"}


@pytest.mark.parametrize(
    ("key", "snapshot", "legend", "service"),
    [
        ("a", build_snapshot("paused"), "[a] accept", ros_names.ACCEPT_TRIAL),
        ("c", build_snapshot("proposed", **{"cell.latch": "stale"}), "[c] clear", ros_names.CLEAR),
        (
            "r",
            build_snapshot("paused", **{"campaign.pause": "bin"}),
            "[r] resume",
            ros_names.RESUME,
        ),
        ("m", build_snapshot("running"), "[m] monitor's call", ros_names.FINISH_TRIAL),
        (" ", build_snapshot("proposed"), "[space] start", ros_names.START_TRIAL),
    ],
)
def test_service_key_is_shown_when_it_applies_and_calls_its_service(key, snapshot, legend, service):
    assert legend in render_text(snapshot)
    assert legend not in render_text(build_snapshot("loading"))
    assert KeyHandler().handle_key(key, snapshot).service == service


@pytest.mark.parametrize("text", ["mass=0,3", "mass=300 g", "mas=0.3", "0.3"])
def test_invalid_achieved_value_is_refused_immediately(text):
    with pytest.raises(BadInput, match="mass"):
        press_keys(f"e{text}\n", build_snapshot("proposed"))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (("mass", "0.315", "kg"), "0.315 kg (315 g)"),
        (("size", "0.45325", ""), "0.45325 m (453.25 mm)"),
        (("size", "0.0425", ""), "0.0425 m (42.5 mm)"),
        (("mass", "1250", "g"), "1250 g"),
        (("speed", "1.5", ""), "1.5 times normal"),
        (("shape", "box", ""), "box"),
    ],
)
def test_format_condition_value_adds_units(condition, expected):
    assert format_condition_value(*condition) == expected


def test_screen_escapes_markup_and_highlights_changed_conditions():
    overrides = {"trial.item": "[red]mug[/]", "campaign.trials_left": "31"}
    snapshot = build_snapshot("proposed", **overrides)
    text = render_text(snapshot, {"mass": "0.1"})
    assert all(expected in text for expected in ("[red]mug[/]", "<- change", "About 31"))
    assert "<- change" not in render_text(snapshot, snapshot.conditions)


def test_dismissal_needs_a_reason_and_covers_only_the_violations_that_were_shown():
    snapshot = build_snapshot("proposed", **{"cell.violations": "2: protective stop\n3: force"})
    text, handler = render_text(snapshot), KeyHandler()
    assert "[d] dismiss" in text and "Violation 2, outside a trial, blocks GO: protective" in text
    with pytest.raises(BadInput, match="needs a reason"):
        press_keys("d\n", snapshot, handler)
    snapshot = build_snapshot("proposed", **{"cell.violations": "2: a\n3: b\n4: c"})
    expected = {"outcome": "dismiss", "violation_id": "2, 3", "reason": "a trolley"}
    assert press_keys("a trolley\n", snapshot, handler) == [expected]
    with pytest.raises(BadInput, match="No safety violation"):
        press_keys("d", build_snapshot("proposed"))


def test_screen_shows_why_trials_do_not_count():
    values = {
        "last.trial_id": "6",
        "last.missing_evidence": "no motion",
        "campaign.warning": "sim!",
    }
    text = render_text(build_snapshot("proposed", **values))
    assert "sim!" in text and "It counts as UNKNOWN: no motion." in text


@pytest.mark.parametrize(
    ("keys", "interval_s", "is_scripted", "expected_count"),
    [
        ("kkkkk", 0.3, False, 1),
        ("ss", 0.1, False, 1),
        ("faa", 0.1, False, 1),  # As a command, `a` would accept the next trial's hazard.
        ("kk", 1.0, False, 2),
        ("s ", 0.1, False, 2),
        ("kk", 0.1, True, 2),
    ],
)
def test_quick_repeat_of_a_typed_key_sends_one_request(
    keys, interval_s, is_scripted, expected_count
):
    requests, pending_keys = [], [*keys, "q"]
    connection = SimpleNamespace(
        poll_snapshot=lambda timeout_s: build_snapshot("running"),
        send_request=lambda request: requests.append(request) or request.confirmation,
    )
    console = OperatorConsole(
        connection, lambda screen: None, lambda: -interval_s * len(pending_keys)
    )
    console.run_event_loop(lambda: pending_keys.pop(0), is_scripted)
    assert len(requests) == expected_count


@pytest.mark.parametrize(
    ("changes", "expected_alarms"),
    [
        ({"campaign.request_count": "2"}, ("b", "c", "d")),
        ({"trial.phase": "running"}, ()),
        ({"trial_id": "8"}, ()),
        ({"cell.latch": ""}, ()),
        ({"campaign.since_ns": "2"}, ()),
    ],
)
def test_snapshot_keeps_the_last_alarms_until_they_are_obsolete(changes, expected_alarms):
    snapshot = build_snapshot("proposed", **{"cell.latch": "force"}).add_alarms("abcd")
    assert snapshot.replace_state(snapshot.state | changes).alarms == expected_alarms
