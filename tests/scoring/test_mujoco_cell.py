"""The scorer on a few episodes of a simulator that shares no code with the stand-in."""

from itertools import islice

import pytest

from benchmarks.scoring_mujoco import grade_episode, load_episodes, score_cycles, score_whole


@pytest.mark.parametrize("style", ["learned", "retry", "side", "bin"])
@pytest.mark.parametrize("score", [score_whole, score_cycles])
def test_prediction_matches_the_ground_truth(public_data_directory, style, score):
    path = public_data_directory / "mujoco_cell" / f"{style}.npz"
    if not path.is_file():
        pytest.skip(f"{path} is absent")
    for episode in islice(load_episodes(path), 3):
        grade = grade_episode(episode, score(episode))
        assert grade.is_predicted_success == grade.is_success
        assert grade.needs_label == episode.truth["collided"]
        assert not grade.has_false_violation
        assert grade.is_margin_accurate or not grade.is_success
