"""A deployment's outcomes are drawn at a baseline of 98%, then at 80%, and fed to the detectors
with their default mean run length of 5,000 cycles. Delays are means over 4,000 deployments, from a
detector at level 0 (the worst case). False warnings are counted over 20 million healthy cycles,
and agree with the Markov chain's exact figure. The baseline is the same CUSUM with the textbook
threshold, ln(5,000). The margin is normal, with 44 reference values. A requirement has two
detectors, and its false withdrawals are the sum of their exact rates.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros.gate.drift import (
    DEFAULT_MEAN_RUN_LENGTH,
    MarginDetector,
    RateDetector,
    create_degradation_detector,
    create_requirement_detectors,
)

RUN_COUNT = 4000
HEALTHY_CYCLE_COUNT = 20_000_000


def measure_mean_delay(
    create_detectors: Callable[[], Sequence[RateDetector]],
    bad_rate: float,
    rng: np.random.Generator,
) -> float:
    cycle_count = 0
    for _ in range(RUN_COUNT):
        detectors, is_alarmed = create_detectors(), False
        while not is_alarmed:
            is_bad = rng.random() < bad_rate
            is_alarmed = any(detector.update_level(is_bad) for detector in detectors)
            cycle_count += 1
    return cycle_count / RUN_COUNT


def measure_periodic_delay(period: int) -> int:
    detectors = create_requirement_detectors(0.08)
    return next(
        cycle
        for cycle in range(1, HEALTHY_CYCLE_COUNT)
        if any(detector.update_level(cycle % period == 0) for detector in detectors)
    )


def measure_textbook_delay(rng: np.random.Generator) -> float:
    failure_step, success_step, cycle_count = math.log(0.2 / 0.02), math.log(0.8 / 0.98), 0
    for _ in range(RUN_COUNT):
        level = 0.0
        while level < math.log(DEFAULT_MEAN_RUN_LENGTH):
            level = max(0.0, level + (failure_step if rng.random() < 0.2 else success_step))
            cycle_count += 1
    return cycle_count / RUN_COUNT


def measure_false_warning_interval(rng: np.random.Generator) -> float:
    detector, warning_count = create_degradation_detector(0.98), 0
    for _ in range(100):
        for failed in (rng.random(HEALTHY_CYCLE_COUNT // 100) < 0.02).tolist():
            was_alarmed = detector.is_alarmed
            warning_count += detector.update_level(failed) and not was_alarmed
    return HEALTHY_CYCLE_COUNT / warning_count


def measure_margin_delay(shift: float, rng: np.random.Generator) -> float:
    delays = []
    for _ in range(RUN_COUNT // 10):
        detector = MarginDetector(rng.normal(size=44).tolist(), higher_is_better=True)
        delays.append(1)
        while not detector.update_level(detector.is_beyond_quartile(rng.normal() - shift)):
            delays[-1] += 1
    return float(np.mean(delays))


def main() -> None:
    rng = np.random.default_rng(2027)
    delay = measure_mean_delay(lambda: [create_degradation_detector(0.98)], 0.2, rng)
    warning_interval = measure_false_warning_interval(rng)
    exact_interval = create_degradation_detector(0.98).design.compute_mean_run_length(0.02)
    figures = [
        BenchmarkFigure(
            "Cycles to a warning, 98% to 80%",
            f"{delay:.1f}",
            "at most 25",
            delay <= 25,
            f"{measure_textbook_delay(rng):.1f}",
        ),
        BenchmarkFigure(
            "Cycles between false warnings",
            f"{warning_interval:,.0f} (exact, from level 0: {exact_interval:,.0f})",
            "at least 5,000",
            min(warning_interval, exact_interval) >= 5000,
        ),
    ]
    for rate in (0.5, 0.8, 0.88):
        withdrawal_delay = measure_mean_delay(
            lambda: create_requirement_detectors(0.08), 1 - rate, rng
        )
        name = f"Cycles to a withdrawal at {rate:.0%}, with 92% required"
        figures.append(BenchmarkFigure(name, f"{withdrawal_delay:.1f}"))
    for period in (8, 10, 12):
        name = f"Cycles to a withdrawal when exactly every {period}th fails"
        figures.append(BenchmarkFigure(name, f"{measure_periodic_delay(period):,}"))
    for rate in (0.92, 0.95, 0.98):
        run_length = 1 / sum(
            1 / detector.design.compute_mean_run_length(1 - rate)
            for detector in create_requirement_detectors(0.08)
        )
        figures.append(
            BenchmarkFigure(f"Cycles to a false withdrawal at {rate:.0%}", f"{run_length:,.0f}")
        )
    name = "Cycles to a warning once a margin falls by two standard deviations"
    figures.append(BenchmarkFigure(name, f"{measure_margin_delay(2.0, rng):.1f}"))
    publish_figures("drift", figures)


if __name__ == "__main__":
    main()
