from tests.scoring.simulated_trial import simulate_trial


def test_success_can_still_violate_a_limit():
    trial = simulate_trial(mass=1.0)
    compliant = trial.score(limits={"force": 60, "phases": {"carry": {"z": 20, "x": 8}}})
    assert (compliant.outcome, compliant.within_limits) == ("success", True)
    for limits in ({"force": 8}, {"torque": 0.01}, {"phases": {"carry": {"z": 8}}}):
        violating = trial.score(limits=limits)
        assert (violating.outcome, violating.within_limits) == ("success", False)
    assert violating.breaches[0].text.startswith("carry z force")
    assert violating.measures["violation"] > 0.2
    assert trial.score(limits={"phases": {"grasp": {"x": 8}}}).within_limits


def test_contact_keeps_the_limits_of_the_phase_that_it_interrupts():
    trial = simulate_trial()
    t = trial.truth.lift_time + 0.7

    def list_violated_limits(signals, **phases):
        violations = trial.score(signals, limits={"phases": phases}).breaches
        return [violation.text.split(" force")[0] for violation in violations]

    carry_contact = trial.add_force(t, t + 0.1, [0, 0, 18])
    free_contact = trial.add_force(0.5, 0.6, [0, 0, 12])
    set_down = trial.add_force(trial.truth.contact_time, trial.truth.release_time, [0, 0, 30])
    assert list_violated_limits(trial.signals, carry={"z": 10}, free={"z": 8}) == []
    assert list_violated_limits(free_contact, free={"z": 8}) == ["free z"]
    assert list_violated_limits(carry_contact, carry={"z": 10}) == ["carry z"]
    assert list_violated_limits(carry_contact, carry={"z": 10}, contact={"z": 90}) == []
    assert list_violated_limits(set_down, carry={"z": 10}) == []
    assert list_violated_limits(set_down, contact={"z": 20}) == ["contact z"]
