import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from robogate_ros.cli.main import main

os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One worker more than there are cores, since the ROS tests mostly wait for messages."""
    return len(os.sched_getaffinity(0)) + 1


@pytest.fixture(scope="session", autouse=True)
def private_cache_directory(tmp_path_factory):
    """Keep the file digests and output lists of the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def tmp_path(tmp_path):
    """A directory with no siblings, since a hardware campaign looks beside itself for retries."""
    (tmp_path / "t").mkdir()
    return tmp_path / "t"


@pytest.fixture(scope="session")
def public_data_directory():
    """The directory of public recordings and trial tables, which the project does not hold."""
    directory = os.environ.get("ROBOGATE_PUBLIC_DATA", "")
    if not directory or not Path(directory).is_dir():
        pytest.skip("ROBOGATE_PUBLIC_DATA does not name the directory of public data")
    return Path(directory)


@pytest.fixture(scope="session")
def robogate():
    """Run the command line in this process. A traceback fails the test."""

    def invoke_command(*arguments, **options):
        return CliRunner().invoke(
            main, list(map(str, arguments)), catch_exceptions=False, **options
        )

    return invoke_command
