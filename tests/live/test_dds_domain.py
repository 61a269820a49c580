"""The settings that would connect a simulated cell to a real one. No node is started."""

import os

import pytest

from robogate_ros.domain.errors import Refused
from robogate_ros.live.dds_domain import enter_simulation_domain


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"ROS_DOMAIN_ID": "5"})
    monkeypatch.chdir(tmp_path)


def test_simulation_drops_servers_and_peers_and_keeps_other_settings(tmp_path):
    (tmp_path / "server.xml").write_text("<builtin><discoveryServersList/></builtin>")
    (tmp_path / "udp.xml").write_text("<useBuiltinTransports>false</useBuiltinTransports>")
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").write_text("<initialPeersList/>")
    os.environ |= {
        "ROS_DISCOVERY_SERVER": "127.0.0.1:11811",
        "ROS_STATIC_PEERS": "127.0.0.1",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "FASTRTPS_DEFAULT_PROFILES_FILE": "server.xml",
        "FASTDDS_DEFAULT_PROFILES_FILE": "udp.xml",
        "CYCLONEDDS_URI": '<Discovery><Peers><Peer address="127.0.0.1"/></Peers></Discovery>',
    }
    with enter_simulation_domain():
        assert {name: value for name, value in os.environ.items() if "PYTEST" not in name} == {
            "ROS_DOMAIN_ID": "5",
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "FASTDDS_DEFAULT_PROFILES_FILE": "udp.xml",
            "SKIP_DEFAULT_XML_FILE": "1",
        }


def test_external_policy_is_refused_under_a_discovery_server():
    os.environ["ROS_DISCOVERY_SERVER"] = "127.0.0.1:11811"
    with pytest.raises(Refused, match="ROS_DISCOVERY_SERVER"), enter_simulation_domain(True):
        pass


def test_zenoh_needs_a_domain_that_is_reserved_for_simulation():
    os.environ["RMW_IMPLEMENTATION"] = "rmw_zenoh_cpp"
    with pytest.raises(Refused, match="use 77 to 101"), enter_simulation_domain():
        pass
    os.environ["ROS_DOMAIN_ID"] = "80"
    with enter_simulation_domain() as domain_id:
        assert domain_id == 80
