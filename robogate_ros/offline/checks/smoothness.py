"""Checks for noise and tremor in the commands. They measure jerk; variance is never rewarded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter, percentile_filter, uniform_filter1d

from robogate_ros.offline.checks.outliers import (
    estimate_typical_value,
    score_magnitude_outliers,
    score_outliers,
)
from robogate_ros.offline.checks.result import DEFECT_THRESHOLD, CheckResult
from robogate_ros.offline.signals.motion import EpisodeMotion

DIFFERENCE_LAG_S = 0.05  # between differenced samples, at any frame rate
BURST_WINDOW_S = 1.5
BACKGROUND_BANDWIDTH_HZ = 3.0  # the band whose median power a tremor is compared with
MIN_TREMOR_FREQUENCY_HZ = 2.0
JERK_FLOOR = 0.2  # a negligible fraction of the typical jerk
EPSILON = 1e-9


def detect_tremor_and_noise(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for tremor, and those without tremor for noise."""
    jerks, command_ranges = zip(*map(_compute_jerk_and_range, motions), strict=True)
    # Columns differ in unit, so each is normalized by its typical jerk. A scripted policy's is
    # nearly zero, which would amplify rounding errors, so the command range sets a floor.
    typical_jerk = np.quantile(list(map(_compute_median_magnitude, jerks)), 0.3, axis=0)
    median_range = np.median(command_ranges, axis=0)
    scales = typical_jerk + 1e-3 * median_range + 1e-4 * median_range.max() + EPSILON
    normalized_jerks = [jerk / scales for jerk in jerks]
    tremor = _score_tremor(motions, normalized_jerks)
    yield tremor
    noise = _score_noise(motions, normalized_jerks)
    yield replace(noise, scores=np.where(tremor.scores < DEFECT_THRESHOLD, noise.scores, 0))


def _score_noise(motions: Sequence[EpisodeMotion], jerks: Sequence[np.ndarray]) -> CheckResult:
    overall_levels, burst_levels, times, is_alternating = np.empty((4, len(motions)))
    for index, (motion, jerk) in enumerate(zip(motions, jerks, strict=True)):
        jerk_norms = np.linalg.norm(jerk, axis=1)
        log_jerk = np.log(jerk_norms + JERK_FLOOR)
        # Noise raises even the lower quartile of a window, and a fast smooth move does not.
        lower_quartiles = percentile_filter(
            log_jerk, 25, motion.count_frames(BURST_WINDOW_S), mode="constant", cval=log_jerk.min()
        )
        peak_frame = int(lower_quartiles.argmax())
        overall_levels[index] = np.sort(log_jerk)[: len(log_jerk) // 2 + 1].mean()
        burst_levels[index], times[index] = lower_quartiles.max(), motion.t[peak_frame]
        is_alternating[index] = _is_jerk_alternating(jerk, motion, peak_frame)
    burst_levels = np.maximum(burst_levels, 0)  # a burst has at least the typical jerk
    overall_scores = score_outliers(overall_levels, min_sigma=0.1)
    burst_scores = is_alternating * score_outliers(burst_levels, min_sigma=0.16)
    is_noisy_throughout = overall_scores >= DEFECT_THRESHOLD
    log_ratios = np.where(
        is_noisy_throughout,
        overall_levels - estimate_typical_value(overall_levels),
        burst_levels - estimate_typical_value(burst_levels),
    )
    ratios = np.exp(log_ratios)

    def describe_defect(index: int) -> str:
        extent = "throughout, worst at" if is_noisy_throughout[index] else "around"
        return (
            f"commands are {ratios[index]:.1f} times as noisy as usual "
            f"{extent} {times[index]:.1f} s"
        )

    return CheckResult("noise", np.maximum(overall_scores, burst_scores), times, describe_defect)


def _is_jerk_alternating(jerk: np.ndarray, motion: EpisodeMotion, frame: int) -> bool:
    """Return whether the jerk near `frame` mostly reverses, as for noise but not a manoeuvre."""
    lag = motion.count_frames(DIFFERENCE_LAG_S)
    half_window = motion.count_frames(BURST_WINDOW_S / 2)
    window = jerk[max(frame - half_window, 0) : frame + half_window]
    dot_products = np.einsum("tk,tk->t", window[lag:], window[:-lag])
    return bool(np.sign(dot_products).sum() < 0)


def _score_tremor(motions: Sequence[EpisodeMotion], jerks: Sequence[np.ndarray]) -> CheckResult:
    peaks = [_find_spectral_peak(jerk, motion) for jerk, motion in zip(jerks, motions, strict=True)]
    prominences, frequencies_hz, times = np.array(peaks).T
    return CheckResult(
        "tremor",
        score_magnitude_outliers(prominences, min_sigma=3.0),
        times,
        lambda index: (
            f"commands tremble at {frequencies_hz[index]:.1f} Hz, worst at {times[index]:.1f} s"
        ),
    )


def _compute_jerk_and_range(motion: EpisodeMotion) -> tuple[np.ndarray, np.ndarray]:
    """Return the commands' third differences (small for smooth moves) and each column's range."""
    commands, lag = motion.arm_commands, motion.count_frames(DIFFERENCE_LAG_S)
    jerk = commands
    for _ in range(3):
        jerk = jerk[lag:] - jerk[:-lag]
    return (jerk if len(jerk) else 0 * commands), np.ptp(commands, axis=0)


def _find_spectral_peak(jerk: np.ndarray, motion: EpisodeMotion) -> tuple[float, float, float]:
    """Return the top peak's power over its background, its frequency (Hz) and its time (s)."""
    sample_count = len(jerk)
    # Clip impulses: a sharp corner would add power at every frequency.
    clip_limit = 3 * _compute_median_magnitude(jerk)
    jerk = np.clip(jerk, -clip_limit, clip_limit)
    spectrum = np.fft.rfft(jerk, 2 * sample_count, axis=0)
    magnitudes = np.abs(spectrum)
    power = np.square(magnitudes).sum(axis=1) / sample_count
    frequencies_hz = np.fft.rfftfreq(2 * sample_count, motion.frame_period_s)
    bin_count = int(BACKGROUND_BANDWIDTH_HZ / frequencies_hz[1]) | 1
    background = median_filter(power, bin_count, mode="mirror") + power.mean() / 10 + JERK_FLOOR
    prominences = (frequencies_hz >= MIN_TREMOR_FREQUENCY_HZ) * power / background
    peak_hz = frequencies_hz[prominences.argmax()]
    phases = 2j * np.pi * peak_hz * motion.t[:sample_count, None]
    demodulated = jerk * np.exp(phases)
    envelope = uniform_filter1d(demodulated, motion.count_frames(1), axis=0, mode="constant")
    amplitudes = np.abs(envelope).sum(1)
    return prominences.max(), peak_hz, motion.t[amplitudes.argmax()]


def _compute_median_magnitude(series: np.ndarray) -> np.ndarray:
    return np.median(np.abs(series), axis=0)
