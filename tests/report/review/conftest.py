import pytest

from robogate_ros import Campaign
from tests.report.review.reviewed_campaign import build_hardware_spec


@pytest.fixture
def campaign(tmp_path):
    """A campaign that is held open by its driver, as during `robogate live`."""
    with Campaign.open(tmp_path / "run", build_hardware_spec(), seed=0) as campaign:
        yield campaign
