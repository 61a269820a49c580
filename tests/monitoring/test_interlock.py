import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros import Campaign
from robogate_ros.domain.assessment import Alarm
from robogate_ros.domain.errors import Refused
from robogate_ros.domain.signals import Event
from robogate_ros.monitoring.interlock import Interlock
from tests.monitoring.idle_arm import SPEC
from tests.monitoring.replayed_cell import ManualMonotonicClock

# The arguments of `update_state`.
NO_CAUSE = ("", (), ())
CAUSES = {
    "stale": ("joints stale", (), ()),
    "stop": ("", [Event(0, "stop", "protective stop")], ()),
    "fault": ("", [Event(0, "fault", "the clock stepped back")], ()),
    "limit": ("", (), [Alarm(0, "force", "over the limit", hard=True)]),
}


@pytest.fixture
def log():
    return Campaign.open(None, SPEC).safety


def raise_storage_error(*_):
    raise OSError("database is locked")


def create_permitted_interlock(log, clock=None):
    interlock = Interlock(log, "live", clock or ManualMonotonicClock())
    interlock.is_permitted = True
    interlock.update_state(*NO_CAUSE)
    return interlock


@pytest.mark.parametrize("cause", CAUSES)
def test_latch_persists_after_its_cause_and_a_restart_until_cleared(cause, log):
    clock = ManualMonotonicClock()
    interlock = create_permitted_interlock(log, clock)
    assert interlock.go
    assert interlock.update_state(*CAUSES[cause]) and not interlock.go
    clock.now += 10
    assert not interlock.update_state(*NO_CAUSE) and not interlock.go
    interlock.close()
    assert not create_permitted_interlock(log).go
    interlock.clear_latch()
    interlock.update_state(*NO_CAUSE)
    assert interlock.go


@pytest.mark.parametrize("cause", ["stale", "fault"])
def test_clear_latch_is_refused_while_the_fault_is_active(cause, log):
    clock = ManualMonotonicClock()
    interlock = create_permitted_interlock(log, clock)
    interlock.update_state(*CAUSES[cause])
    clock.now += 1.0  # a persistent fault event is repeated only once a second
    interlock.update_state(CAUSES[cause][0], (), ())
    with pytest.raises(Refused, match="cause lasts"):
        interlock.clear_latch()


def test_update_state_returns_a_new_cause_while_latched_and_a_persistent_fault_once(log):
    clock = ManualMonotonicClock()
    interlock = create_permitted_interlock(log, clock)
    returned_causes = []
    for cause in ("fault", "fault", "fault", "limit"):
        clock.now += 1.0
        returned_causes.append(interlock.update_state(*CAUSES[cause]))
    assert returned_causes == ["the clock stepped back", "", "", "over the limit"]
    assert interlock.latch_reason == returned_causes[0]


def test_soft_alarm_does_not_latch(log):
    interlock = create_permitted_interlock(log)
    interlock.update_state("", [Event(0, "done")], [Alarm(0, "surprise", "unusual wrench")])
    assert interlock.go


@pytest.mark.parametrize("is_in_trial", [False, True])
def test_stale_input_before_the_first_go_latches_only_in_a_trial(is_in_trial, log):
    interlock = Interlock(log, "live")
    interlock.update_state(*NO_CAUSE)
    interlock.is_in_trial = is_in_trial
    assert bool(interlock.update_state(*CAUSES["stale"])) == is_in_trial


def test_restart_is_latched_unless_the_interlock_was_closed(log):
    create_permitted_interlock(log).close()
    assert create_permitted_interlock(log).go
    assert "killed" in create_permitted_interlock(log).inhibit_reason


def test_go_stays_false_if_the_latch_cannot_be_stored(log, monkeypatch):
    monkeypatch.setattr(log, "latch_stop", raise_storage_error)
    interlock = create_permitted_interlock(log)
    assert not interlock.go and "could not be stored" in interlock.inhibit_reason


def test_failed_write_of_a_latch_is_retried(log, monkeypatch):
    clock = ManualMonotonicClock()
    interlock = create_permitted_interlock(log, clock)
    monkeypatch.setattr(log, "latch_stop", raise_storage_error)
    interlock.update_state(*CAUSES["stop"])
    interlock.store_latch()
    monkeypatch.undo()
    assert "killed" in log.read_state().latches["live"]
    clock.now += 2
    interlock.update_state(*NO_CAUSE)
    assert log.read_state().latches == {"live": "protective stop"}


@given(st.lists(st.sampled_from([*CAUSES, "idle", "clear", "permit", "forbid"]), max_size=30))
def test_go_never_returns_without_a_clear(steps):
    clock = ManualMonotonicClock()
    interlock = create_permitted_interlock(Campaign.open(None, SPEC).safety, clock)
    needs_clear = False
    for step in steps:
        clock.now += 2
        needs_clear |= step in CAUSES and (interlock.go or step in ("stop", "limit"))
        if step == "clear":
            interlock.update_state(*NO_CAUSE)
            interlock.clear_latch()
            needs_clear = False
        interlock.is_permitted = {"permit": True, "forbid": False}.get(step, interlock.is_permitted)
        interlock.update_state(*CAUSES.get(step, NO_CAUSE))
        assert not (interlock.go and (needs_clear or step in CAUSES or not interlock.is_permitted))
