"""Isolates a simulated cell in its own DDS domain, because a real one often shares its computer."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock, Timeout

from robogate_ros.domain.errors import Refused

# Sites number their domains from 0, and the ports of those above 101 are ephemeral on Linux.
SIMULATION_DOMAIN_IDS = range(77, 102)
MAX_DOMAIN_ID = 232  # A higher id would need a UDP port above 65535.

# A discovery server joins its clients whatever their domain ids. Peers are outside loopback.
_SERVER_VARIABLES = ("ROS_DISCOVERY_SERVER", "FASTDDS_ENVIRONMENT_FILE")
_PEER_VARIABLES = ("ROS_STATIC_PEERS", "ROS2_EASY_MODE")
# These name XML files, which are kept unless they have one of the elements below.
_XML_VARIABLES = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)
_DEFAULT_XML_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SERVER_ELEMENTS = re.compile(r"<(discoveryServersList|ExternalDomainId)\b")
_PEER_ELEMENTS = re.compile(r"<(initialPeersList|easy_mode_ip|Peers?)\b")


def restrict_discovery_to_loopback(has_external_policy: bool = False) -> None:
    """Limit discovery to this computer, and to one domain, for this process and its children.

    Args:
        has_external_policy: Whether a ROS node that this process does not start sends commands.

    Raises:
        Refused: That node would inherit a discovery server, and so command a real controller.
    """
    if has_external_policy and (servers := _find_settings(_SERVER_VARIABLES, _SERVER_ELEMENTS)):
        raise Refused(
            f"{servers[0]} selects a discovery server, which ignores ROS_DOMAIN_ID, so your policy "
            "node would command a real arm on it: remove it here and where you start the policy"
        )
    settings = [
        *_find_settings(_SERVER_VARIABLES, _SERVER_ELEMENTS),
        *_find_settings(_PEER_VARIABLES, _PEER_ELEMENTS),
    ]
    for name in dict.fromkeys(settings):
        logging.getLogger(__name__).warning(
            "The simulated cell ignores %s. Remove it in each shell that joins the cell.", name
        )
        if name in _DEFAULT_XML_FILES:
            os.environ["SKIP_DEFAULT_XML_FILE"] = "1"
        else:
            del os.environ[name]
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    elif os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") != "OFF":
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


@contextmanager
def enter_simulation_domain(has_external_policy: bool = False) -> Iterator[int]:
    """Put this process and its children on loopback, in `ROS_DOMAIN_ID` or else in a free domain.

    Args:
        has_external_policy: Whether a ROS node that this process does not start sends commands.

    Yields:
        The domain id.

    Raises:
        Refused: The domain id is invalid, or the cell cannot be isolated from a real one.
    """
    restrict_discovery_to_loopback(has_external_policy)
    if configured_id := os.environ.get("ROS_DOMAIN_ID"):
        if not configured_id.isdecimal() or int(configured_id) > MAX_DOMAIN_ID:
            raise Refused(
                f"ROS_DOMAIN_ID is {configured_id!r}: use 0 to {MAX_DOMAIN_ID}, or unset it"
            )
        is_zenoh = os.environ.get("RMW_IMPLEMENTATION", "").startswith("rmw_zenoh")
        if is_zenoh and int(configured_id) not in SIMULATION_DOMAIN_IDS:
            raise Refused(
                f"ROS_DOMAIN_ID is {configured_id}, which a real cell may use, and rmw_zenoh "
                f"cannot be kept to this computer: use {SIMULATION_DOMAIN_IDS[0]} to "
                f"{SIMULATION_DOMAIN_IDS[-1]}, or unset it"
            )
        yield int(configured_id)
        return
    with reserve_domain(SIMULATION_DOMAIN_IDS) as domain_id:
        os.environ["ROS_DOMAIN_ID"] = str(domain_id)
        try:
            yield domain_id
        finally:
            del os.environ["ROS_DOMAIN_ID"]


@contextmanager
def reserve_domain(domain_ids: Iterable[int]) -> Iterator[int]:
    """Yield the first of `domain_ids` that no other robogate process has reserved.

    The reservation is a file lock, which is released when the block ends or the process dies.
    """
    for domain_id in domain_ids:
        lock = FileLock(f"{gettempdir()}/robogate-domain-{domain_id}.lock", timeout=0)
        try:
            lock.acquire()
        except (Timeout, PermissionError):
            continue
        try:
            yield domain_id
        finally:
            lock.release()
        return
    raise Refused("every domain for simulated cells is taken: set ROS_DOMAIN_ID to a free one")


def _find_settings(variables: Iterable[str], elements: re.Pattern[str]) -> list[str]:
    """Return the `variables` that are set, and the XML variables and files that have `elements`."""
    sources = {name: os.environ.get(name, "") for name in _XML_VARIABLES}
    if os.environ.get("SKIP_DEFAULT_XML_FILE") != "1":
        sources |= {name: name for name in _DEFAULT_XML_FILES}
    return [
        *filter(os.environ.get, variables),
        *(name for name, source in sources.items() if elements.search(_read_xml(source))),
    ]


def _read_xml(source: str) -> str:
    """Return the XML in `source`, a list of paths, file URIs and inline XML with commas between."""
    paths = [item.strip().removeprefix("file://") for item in source.split(",")]
    readable = [Path(path) for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]
    return "".join([source, *(path.read_text(errors="replace") for path in readable)])
