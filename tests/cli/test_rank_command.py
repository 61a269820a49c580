"""`robogate rank` on saved predictions."""

import json

import h5py
import numpy as np
import pytest
from scipy.stats import spearmanr

from tests.offline.dataset_writers import write_lerobot
from tests.offline.synthetic_episodes import build_exact_chunks, generate_episodes

# The standard deviation of each checkpoint's error in mm: near the table, and elsewhere.
ERROR_SIGMAS_MM = {"precise": (1, 40), "twin": (1, 40), "uniform": (5, 5), "poor": (50, 50)}


@pytest.fixture
def rank_arguments(tmp_path, monkeypatch):
    """A command line that ranks four checkpoints, whose files are in the working directory."""
    monkeypatch.chdir(tmp_path)
    episodes, rng = generate_episodes(10), np.random.default_rng(0)
    write_lerobot(tmp_path / "held_out", episodes)
    for name, (near_sigma_mm, far_sigma_mm) in ERROR_SIGMAS_MM.items():
        arrays = {}
        for episode in episodes:
            sigmas = 1e-3 * np.where(episode.actions[:, 2] < 0.16, near_sigma_mm, far_sigma_mm)
            errors = (
                rng.normal(size=(len(episode), 6, 4)) * build_exact_chunks(sigmas, 6)[..., None]
            )
            arrays[f"episode_{episode.name:0>6}"] = build_exact_chunks(episode.actions, 6) + errors
        np.savez(name, **arrays)
    return ["rank", "held_out", "poor.npz", "uniform.npz", "<b>precise=precise.npz", "twin.npz"]


def test_rank_orders_by_critical_error_and_reports_ties(rank_arguments, robogate, tmp_path):
    rates = {"poor": 0.1, "uniform": 0.6, "twin": 0.9, "<b>precise": 0.95}
    rows = "".join(f"{name};{rate:.0%}\n" for name, rate in rates.items())
    (tmp_path / "rollouts.csv").write_text("\ufeffCheckpoint;Success rate\n" + rows, "utf-8")
    result = robogate(*rank_arguments, "--rollouts", "rollouts.csv", "--json")
    ranking = json.loads(result.stdout)
    first, second, third, last = checkpoints = ranking["checkpoints"]

    assert {first["name"], second["name"]} == {"<b>precise", "twin"}
    assert (first["tied_with"], first["possible_ranks"]) == ([second["name"]], [1, 2])
    assert (third["name"], third["tied_with"], last["possible_ranks"]) == ("uniform", [], [4, 4])
    assert third["mse"]["value"] < first["mse"]["value"]
    for metric in ("ci_mse", "mse"):
        errors = [checkpoint[metric]["value"] for checkpoint in checkpoints]
        expected = spearmanr(errors, [rates[checkpoint["name"]] for checkpoint in checkpoints])[0]
        assert ranking["correlations"][metric]["value"] == pytest.approx(expected)
        assert first[metric]["interval"][0] < errors[0] < first[metric]["interval"][1]
    assert json.loads((tmp_path / "rank/rank.json").read_text()) == ranking
    html = (tmp_path / "rank/rank.html").read_text("utf-8")
    assert "&lt;b&gt;precise" in html and "<b>precise" not in html
    output = " ".join(robogate(*rank_arguments).stdout.split())
    assert "cannot be told apart" in output and output.endswith("with --ranking rank")
    (tmp_path / "rank/rank.json").write_text('{"checkpoints": ["mine"]}')
    assert "rank.json exists, and is not a" in robogate(*rank_arguments).stderr


def test_rank_accepts_intervals_in_seconds_or_frames(rank_arguments, robogate, tmp_path):
    rankings = []
    for header, bounds in (
        ("episode,start,end", "4.0,4.5"),
        ("Episode,Start frame,End frame", "120,135"),
    ):
        rows = "".join(f"\n{index},{bounds}" for index in range(9))
        (tmp_path / "intervals.csv").write_text(header + rows)
        options = ["--intervals", "intervals.csv", "--episodes", "1-9", "--json"]
        rankings.append(json.loads(robogate(*rank_arguments, *options).stdout))
    assert rankings[0] == rankings[1]
    assert rankings[0]["critical_frames"] == 8 * 16
    assert rankings[0]["episodes_without_intervals"] == ["9"]


def test_rank_ties_all_checkpoints_with_too_few_episodes(rank_arguments, robogate):
    result = robogate(*rank_arguments, "--episodes", "0-3", "--json")
    best = json.loads(result.stdout)["checkpoints"][0]
    assert best["ci_mse"]["interval"] is None and len(best["tied_with"]) == 3


@pytest.mark.usefixtures("rank_arguments")
def test_rank_reads_hdf5_predictions(robogate):
    with h5py.File("copy.h5", "w") as file, np.load("poor.npz") as arrays:
        file.update(arrays)
    result = robogate("rank", "held_out", "poor.npz", "copy.h5", "--json")
    first, second = json.loads(result.stdout)["checkpoints"]
    assert first["ci_mse"] == second["ci_mse"]


@pytest.mark.parametrize(
    ("corrupt_chunks", "message"),
    [
        (lambda chunks: chunks[:-1], "episode 4: the prediction of field action has shape"),
        (lambda chunks: chunks[..., :3], "episode 4: the prediction of field action has shape"),
        (lambda chunks: chunks[:, :5], "episode 4: the prediction of field action has chunks of 5"),
        (lambda chunks: chunks * np.nan, "episode 4: the prediction of field action is nan"),
        (lambda chunks: chunks.astype(object), "episode 4: not an array"),
        (lambda chunks: None, "no prediction of field action for episode 4"),
    ],
)
def test_rank_error_names_episode_with_invalid_predictions(
    corrupt_chunks, message, rank_arguments, robogate
):
    with np.load("poor.npz") as file:
        arrays = dict(file) | {"episode_000004": corrupt_chunks(file["episode_000004"])}
    np.savez("poor", **{name: array for name, array in arrays.items() if array is not None})
    result = robogate(*rank_arguments)
    assert result.exit_code == 2 and message in result.stderr and "poor" in result.stderr


def test_rank_requires_executed_steps_for_unequal_chunk_lengths(rank_arguments, robogate):
    with np.load("poor.npz") as file:
        np.savez("short", **{name: chunks[:, :4] for name, chunks in file.items()})
    assert "--executed 0:4" in robogate(*rank_arguments, "short.npz").stderr
    assert robogate(*rank_arguments, "short.npz", "--executed", "0:4").exit_code == 0


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        (
            "--intervals",
            "episode,start,end\n0,60,80",
            "line 2: start 60 and end 80 are not in order",
        ),
        ("--intervals", "episode,start,end\n0,3,2", "not in order"),
        ("--intervals", "episode,start,end\n77,1,2", "no episode 77"),
        ("--intervals", "episode,start\n0,1", "unknown column 'end'"),
        ("--rollouts", "checkpoint,success_rate\npoor,85", "write it as 0.85 or 85%"),
        ("--rollouts", "checkpoint,success_rate\npore,0.5", "did you mean 'poor'"),
        ("--rollouts", "checkpoint,successes,trials\npoor,9,5", "9 successes in 5 trials"),
    ],
)
def test_rank_rejects_invalid_table(option, text, message, rank_arguments, robogate, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    result = robogate(*rank_arguments, option, "table.csv")
    assert result.exit_code == 2 and message in result.stderr
