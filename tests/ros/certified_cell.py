"""Steps common to the tests of `go` on a certified cell."""

from std_srvs.srv import Trigger

from robogate_ros import Campaign, Spec


def certify_campaign(directory, spec_path, **options):
    """Record successes in a new campaign until it is GO, and return its directory."""
    with Campaign.open(directory, Spec.load(spec_path), **options) as campaign:
        while not campaign.finished:
            campaign.record(campaign.propose().id, success=True, measures={"peak_force": 1.0})
    return directory


def serve_stop_service(probe, name):
    """Return the list to which each request is appended."""
    requests = []

    def handle_stop(request, response):
        requests.append(request)
        return Trigger.Response(success=True)

    probe.node.create_service(Trigger, name, handle_stop)
    return requests


def wait_for_stop_client(probe):
    """Wait until the monitor has discovered the stop service, and the probe the alarm topic."""
    probe.wait_until(lambda: probe.diagnostics and "robogate: stop hook" not in probe.diagnostics)
    probe.wait_until(lambda: probe.node.count_publishers("/robogate/alarm"))


def clear_until_go(probe):
    """Call `clear` until `go` is true. It is refused until the cause of the stop has ended."""
    probe.wait_until(
        lambda: probe.call_service("clear").success and probe.collect_go_values(1)[-1], "go"
    )
