from robogate_ros.monitoring.lease import LEASE_DURATION_S, GoLease
from tests.monitoring.replayed_cell import ManualMonotonicClock


def test_lease_starts_at_its_first_renewal_and_expires_without_one():
    clock = ManualMonotonicClock()
    lease = GoLease(clock)
    lease.renew_lease()
    lease.set_offered(True)
    clock.now += 100 * LEASE_DURATION_S
    assert not lease.is_held and not lease.expiry_reason
    for _ in range(3):
        lease.renew_lease()
        clock.now += 0.9 * LEASE_DURATION_S
        assert lease.is_held and not lease.expiry_reason
    clock.now += 0.2 * LEASE_DURATION_S
    assert lease.expiry_reason
    lease.set_offered(False)
    assert not lease.is_held and not lease.expiry_reason
