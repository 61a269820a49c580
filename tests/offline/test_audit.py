"""The audit's findings and keep list on synthetic episodes with injected defects."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from robogate_ros.offline.audit import audit_dataset
from robogate_ros.offline.signals.layout_inference import infer_layout
from tests.offline.synthetic_episodes import (
    RATE_HZ,
    build_dataset,
    generate_episode,
    generate_episodes,
    replace_fields,
)

NO_GRIPPER = {"gripper": "none", "gripper_action": "none"}


def run_audit(episodes, overrides=None, **options):
    dataset = build_dataset(episodes)
    if overrides and overrides.get("gripper_action") == "none":
        arm_episodes = [
            replace_fields(episode, action=episode.actions[:, :3]) for episode in dataset.episodes
        ]
        dataset = replace(dataset, episodes=arm_episodes, columns={})
    layout = infer_layout(dataset, overrides)
    return audit_dataset(dataset, layout, np.random.default_rng(0), **options)


def add_position_offsets(episode, offsets):
    actions = episode.actions + np.pad(offsets, ((0, 0), (0, 1)))
    return replace_fields(episode, action=actions, eef_pos=actions[:, :3])


def generate_noisy_episode(rng, start_s=0, end_s=np.inf):
    episode = generate_episode(rng)
    is_noisy = (episode.t > start_s) & (episode.t < end_s)
    return add_position_offsets(episode, is_noisy[:, None] * rng.normal(0, 1e-3, (len(episode), 3)))


def generate_tremor_episode(rng):
    episode = generate_episode(rng)
    return add_position_offsets(episode, np.outer(np.sin(2 * np.pi * 6 * episode.t), [1e-3, 0, 0]))


def generate_detour_episode(rng, distance_m):
    """Insert a 1.5 s out-and-back excursion at 4.2 s."""
    episode = generate_episode(rng)
    frames = np.r_[:126, [126] * 45, 126 : len(episode)]
    fields = {name: values[frames] for name, values in episode.fields.items()}
    offsets = np.outer(np.pad(np.hanning(45), (126, len(frames) - 171)), [distance_m, 0, 0])
    extended = replace(episode, t=np.arange(len(frames)) / RATE_HZ, fields=fields)
    return add_position_offsets(extended, offsets)


def generate_deviating_episode(rng):
    episode = generate_episode(rng)
    gaussian = np.exp(-(((episode.t - 4.2) / 0.4) ** 2))
    return add_position_offsets(episode, np.outer(gaussian, [0.1, 0, 0]))


def generate_regrasp_episode(rng):
    episode = generate_episode(rng)
    episode.actions[70:74, 3] = 0
    return episode


def generate_truncated_episode(rng, frame_count):
    return generate_episode(rng).truncate_to(frame_count)


# Each case has an episode generator, the expected defect, and its expected time in seconds.
DEFECT_CASES = {
    "early release": (partial(generate_episode, release_s=4.2), "early_release", 4.2),
    "release at rest": (partial(generate_episode, release_s=5.0), "early_release", 5.0),
    "slip": (partial(generate_episode, slip_s=4.0), "empty_grasp", 4.0),
    "regrasp": (generate_regrasp_episode, "extra_grasp", 2.5),
    "noise": (generate_noisy_episode, "noise", None),
    "burst": (partial(generate_noisy_episode, start_s=3.2, end_s=5.2), "noise", 4.2),
    "tremor": (generate_tremor_episode, "tremor", None),
    "ends in carry": (partial(generate_truncated_episode, frame_count=135), "unfinished", 4.5),
    "ends at release": (partial(generate_truncated_episode, frame_count=190), "unfinished", 6.3),
    "detour": (partial(generate_detour_episode, distance_m=0.08), "detour", 4.95),
    "pause": (partial(generate_detour_episode, distance_m=0), "hesitation", 4.95),
    "path deviation": (generate_deviating_episode, "odd_route", 4.2),
}


@pytest.mark.parametrize("case", DEFECT_CASES)
def test_audit_reports_defect_and_time_when_40_percent_are_defective(case):
    generate_defective, expected_defect, expected_time = DEFECT_CASES[case]
    rng = np.random.default_rng(1)
    result = run_audit([generate_defective(rng) for _ in range(8)] + generate_episodes(12))
    assert result.keep_list == [str(index) for index in range(8, 20)]
    tolerance_s = 0.7 if case == "burst" else 0.2
    for episode in result.episodes[:8]:
        finding = episode.findings[0]
        assert finding.defect == expected_defect and f"{finding.t:.1f} s" in finding.text
        assert expected_time is None or finding.t == pytest.approx(expected_time, abs=tolerance_s)


@pytest.mark.parametrize("count", [8, 300])
def test_audit_keeps_defect_free_episodes(count):
    assert len(run_audit(generate_episodes(count, seed=count)).keep_list) >= 0.99 * count


def test_audit_does_not_report_fast_smooth_motion_as_noise():
    episode = generate_episode(np.random.default_rng(1))
    radius = 0.04 * np.exp(-(((episode.t - 4.2) / 1.2) ** 4))
    circle = radius * np.exp(2j * np.pi * 1.5 * episode.t)
    circling = add_position_offsets(
        episode, np.column_stack([circle.real, circle.imag, 0 * radius])
    )
    findings = run_audit([circling, *generate_episodes(12)]).episodes[0].findings
    assert not {"noise", "tremor"} & {finding.defect for finding in findings}


@pytest.mark.parametrize(
    ("overrides", "expected_text"),
    [
        ({"wrench": "none", "object": "none"}, "gripper opens mid-carry at 4.2 s"),
        (NO_GRIPPER | {"object": "none"}, "the wrist loses its load mid-carry at 4.2 s"),
        (NO_GRIPPER | {"wrench": "none"}, "the object falls about"),
        (NO_GRIPPER | {"wrench": "none", "object": "none"}, None),
    ],
)
def test_audit_detects_early_release_from_one_signal_or_reports_limitation(
    overrides, expected_text
):
    episodes = generate_episodes(4, seed=1, release_s=4.2) + generate_episodes(8)
    result = run_audit(episodes, overrides)
    is_undetectable = any(text.startswith("An early release") for text in result.cannot_reveal)
    assert is_undetectable == (expected_text is None)
    assert len(result.keep_list) == (12 if is_undetectable else 8)
    assert is_undetectable or result.episodes[0].findings[0].text.startswith(expected_text)


def test_audit_skips_motion_checks_after_grasp_finding_in_small_task():
    result = run_audit(generate_episodes(3, seed=1, release_s=4.2) + generate_episodes(7))
    defects = {finding.defect for episode in result.episodes for finding in episode.findings}
    assert defects == {"early_release", "lost_load", "object_falls"}


def test_audit_compares_episodes_within_their_task():
    episodes = [
        *generate_episodes(8, seed=1, task="high carry", carry_height=0.35),
        *generate_episodes(12),
        *generate_episodes(2, task="rare", release_s=4.2),
    ]
    result = run_audit(episodes)
    assert len(result.keep_list) == 22 and not result.episodes[-1].scores
    assert "2 episodes of tasks too small" in result.cannot_reveal[0]
    assert len(run_audit(episodes, single_task=True).keep_list) == 12


def test_default_scorer_penalizes_action_noise_that_entropy_rewards():
    episodes, rng = generate_episodes(12), np.random.default_rng(2)
    noise = rng.normal(size=(len(episodes[0]), 3))
    scores = [
        run_audit([add_position_offsets(episodes[0], sigma * noise), *episodes[1:]])
        .episodes[0]
        .scores
        for sigma in (0, 0.003, 0.05)
    ]
    assert scores[0]["default"] < scores[1]["default"] < scores[2]["default"]
    assert scores[2]["entropy"] < scores[0]["entropy"]


def test_audit_reports_length_dependence_of_each_scorer():
    scorers = run_audit(generate_episodes(60)).scorers
    assert len(scorers) == 8
    assert scorers["length"].with_length == pytest.approx(1)
    assert scorers["length"].with_scores_when_cut is None
    assert abs(scorers["default"].with_length) < 0.3


def test_audit_does_not_report_time_limit_as_defect():
    episodes = [
        replace(
            episode,
            t=episode.t[:170],
            fields={name: values[index % 30 :][:170] for name, values in episode.fields.items()},
        )
        for index, episode in enumerate(generate_episodes(60))
    ]
    result = run_audit(episodes)
    assert len(result.keep_list) == 60
    assert any("time limit" in text for text in result.cannot_reveal)


def test_audit_handles_very_short_and_stationary_episodes():
    episodes = generate_episodes(10)
    constant_fields = {name: 0 * values + values[0] for name, values in episodes[0].fields.items()}
    stationary = replace(episodes[0], fields=constant_fields)
    degenerate_episodes = [episodes[0].truncate_to(1), episodes[1].truncate_to(2), stationary]
    assert run_audit(degenerate_episodes + episodes).keep_list[0] == "3"
    assert len(run_audit([stationary] * 8).keep_list) == 8
