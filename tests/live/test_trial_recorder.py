"""Saving each live trial's recording, and the order in which recordings are deleted."""

import pytest

from robogate_ros import Campaign, Spec
from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.trial import SafetyViolation
from robogate_ros.live.trial_recorder import TrialRecorder
from robogate_ros.monitoring.events import TrialEnded
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.raw import RawBatch
from tests.recordings.video.camera_messages import EPOCH_NS, fill_spool

SPEC = Spec.from_dict(
    {
        "policy": {"name": "act"},
        "evidence": "hardware",
        "conditions": {"mass": {"range": [0.1, 1.0]}},
        "explore": {"trials": 0},
    }
)
BATCH = RawBatch("/lamp", layouts.BOOL, [b"\0\1\0\0\1"] * 2, [EPOCH_NS, EPOCH_NS + 10**8])
ASSESSMENTS = {
    "success": Assessment("success"),
    "failure": Assessment("failure", "drop"),
    "unlabelled": Assessment("success", needs_label=True),
    "violation": Assessment("success", breaches=(SafetyViolation("limit", "force 90 N"),)),
}


@pytest.fixture
def campaign(tmp_path):
    with Campaign.open(tmp_path / "run", SPEC, seed=0) as campaign:
        yield campaign


def run_trials(campaign, recorder, *kinds):
    for kind in kinds:
        trial = campaign.propose("certify", accept=True)
        recorder.add_trial(TrialEnded(trial.id, ASSESSMENTS[kind], [BATCH]))
        campaign.record(trial.id, assessment=ASSESSMENTS[kind])
        recorder.save_recordings()
    paths = list((campaign.directory / "recordings").iterdir())
    trial_ids = sorted({int(path.name[6:12]) for path in paths})
    assert len(paths) == 2 * len(trial_ids)  # a clip and its messages are deleted together
    return trial_ids


def test_retention_follows_the_current_state_of_the_store(campaign, tmp_path):
    spool = fill_spool(tmp_path, range(5))
    run_trials(campaign, TrialRecorder(campaign, 10**6, spool), "unlabelled")
    trial_bytes = sum(path.stat().st_size for path in (tmp_path / "run/recordings").iterdir())
    recorder = TrialRecorder(campaign, int(4.5 * trial_bytes), spool)
    assert run_trials(campaign, recorder, "failure", "success", "success", "success") == [
        1,
        2,
        4,
        5,
    ]
    with Campaign.open_for_review(campaign.directory) as reviewed:
        reviewed.correct(4, False, "the part fell later")
        reviewed.record(1, True)
    assert run_trials(campaign, recorder, "violation") == [2, 4, 5, 6]
    assert run_trials(campaign, recorder, "unlabelled", "success") == [2, 4, 6, 7]
    assert run_trials(campaign, recorder, "unlabelled") == [4, 6, 7, 9]
    assert not recorder.error
    assert run_trials(campaign, recorder, "unlabelled", "violation") == [6, 7, 9, 10, 11]
    assert "exceed the quota" in recorder.error


def test_clip_exists_before_the_outcome_is_stored(campaign, tmp_path):
    recorder = TrialRecorder(campaign, 10**6, fill_spool(tmp_path, range(5)))
    recorder.add_trial(TrialEnded(campaign.propose().id, ASSESSMENTS["success"], [BATCH]))
    assert (tmp_path / "run/recordings/trial-000001.camera-image_raw.webm").is_file()


def test_silent_camera_and_lost_spool_are_reported(campaign, tmp_path):
    spool = fill_spool(tmp_path, [])
    recorder = TrialRecorder(campaign, 10**6, spool)
    event = TrialEnded(campaign.propose().id, ASSESSMENTS["success"], [BATCH])
    recorder.add_trial(event)
    assert "trial 1 is incomplete: /camera/image_raw delivered no image" in recorder.error
    spool.path.unlink()
    recorder.add_trial(event)
    recorder.save_recordings()
    assert "spool.sqlite cannot be read" in recorder.error
    assert (tmp_path / "run/recordings/trial-000001.mcap").is_file()
