import json
import os
from contextlib import closing

import pytest
from mcap.reader import make_reader

from robogate_ros.campaign.deployment import directory as directory_module
from robogate_ros.campaign.deployment.directory import WatchDirectory
from robogate_ros.campaign.deployment.recorder import (
    POST_ALARM_DURATION_S,
    PRE_ALARM_DURATION_S,
    AlarmRecorder,
)
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.errors import Refused
from robogate_ros.recordings.decoding.raw import RawBatch


def build_batches(second, size_bytes=8):
    return [RawBatch("/t", "std_msgs/msg/Float64", [os.urandom(size_bytes)], [second * 10**9])]


def test_recording_has_the_messages_before_and_after_its_alarm(tmp_path):
    with closing(AlarmRecorder(tmp_path, 10**6)) as recorder:
        for second in range(200):
            recorder.add_batches(build_batches(second), second)
            if second == 100:
                recorder.request_recording("margin", False, second)
                recorder.request_recording("carry z/force", True, second)
    (path,) = tmp_path.glob("*/*")
    assert path.parent.name == "stops" and path.name.endswith("carry_z_force.mcap")
    with path.open("rb") as file:
        seconds = [message.log_time // 10**9 for *_, message in make_reader(file).iter_messages()]
    assert seconds == list(
        range(100 - int(PRE_ALARM_DURATION_S), 100 + int(POST_ALARM_DURATION_S) + 1)
    )


def test_warnings_stay_within_their_quota_and_never_evict_a_stop(tmp_path):
    for index in range(12):
        with closing(AlarmRecorder(tmp_path, 100_000)) as recorder:
            recorder.add_batches(build_batches(0, 10_000), 0)
            recorder.request_recording("alarm", index == 0, 0)
    assert len(list(tmp_path.glob("stops/*"))) == 1
    assert 30_000 < sum(path.stat().st_size for path in tmp_path.glob("warnings/*")) <= 50_000


def test_failed_recording_write_is_reported(tmp_path):
    (tmp_path / "stops").touch()
    with closing(AlarmRecorder(tmp_path, 10**6)) as recorder:
        recorder.request_recording("force", True, 0)
    assert "could not be saved" in recorder.write_error


def test_log_keeps_the_newest_cycles_in_bounded_space(tmp_path, monkeypatch):
    monkeypatch.setattr(directory_module, "MAX_LOG_BYTES", 2000)
    with closing(WatchDirectory(tmp_path, 0)) as directory:
        for count in range(1, 301):
            directory.append_log_entry(count, Assessment("success", measures={"mass": 0.2}), "")
    logs = sorted(tmp_path.glob("*.jsonl"))
    cycles = [json.loads(line)["cycle"] for log in logs for line in log.read_text().splitlines()]
    assert cycles == list(range(cycles[0], 301))
    assert sum(log.stat().st_size for log in logs) < 4500


def test_failed_log_write_is_reported_and_not_raised(tmp_path):
    with closing(WatchDirectory(tmp_path, 0)) as directory:
        (tmp_path / "cycles.jsonl").mkdir()
        directory.append_log_entry(0, None, "stopped")
        assert "could not be saved" in directory.write_error


def test_second_watcher_is_refused(tmp_path):
    with closing(WatchDirectory(tmp_path, 0)), pytest.raises(Refused, match="another watcher"):
        WatchDirectory(tmp_path, 0)


def test_own_log_is_reopened_and_a_users_file_of_its_name_is_refused(tmp_path):
    for _ in range(2):
        with closing(WatchDirectory(tmp_path, 0)) as directory:
            directory.append_log_entry(0, None, "stopped")
    (tmp_path / "cycles.1.jsonl").write_text('{"part": 7}')
    with pytest.raises(FileExistsError, match="cycle log"):
        WatchDirectory(tmp_path, 0)
