"""`robogate review` as a process."""

import json
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

from click.testing import CliRunner

from robogate_ros import Campaign
from robogate_ros.cli.main import main
from robogate_ros.report.campaign_page import write_report
from robogate_ros.system.verdict_files import read_page_headline
from tests.report.review.reviewed_campaign import build_hardware_spec, run_trials, send_request


def test_review_prints_its_url_and_leaves_the_report_current(tmp_path):
    with Campaign.open(tmp_path, build_hardware_spec(), seed=0) as campaign:
        run_trials(campaign, "collision")
        assert read_page_headline(write_report(campaign)) == "UNDECIDED"
    command = [sys.executable, "-m", "robogate_ros", "review", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = urlsplit(process.stdout.readline().strip())
            token = url.query.removeprefix("token=")
            server = SimpleNamespace(server_address=(url.hostname, url.port), token=token)
            version = json.loads(send_request(server, "/api/trials/1")[2])["version"]
            label = {"outcome": "failure", "failure_mode": "collision", "is_confirmed": True}
            assert send_request(server, "/api/trials/1", label | {"version": version})[0] == 200
        finally:
            process.terminate()
    assert (url.hostname, process.returncode) == ("127.0.0.1", 0)
    assert read_page_headline(tmp_path / "report.html") == "NO GO"


def test_review_refuses_a_directory_without_a_campaign(tmp_path):
    for directory in (tmp_path, tmp_path / "absent"):
        result = CliRunner().invoke(main, ["review", str(directory)])
        assert (result.exit_code, "holds no campaign" in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())
