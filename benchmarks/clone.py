"""The behaviour clone as `policy: clone` trains it, beside the expert that it learned from.
Training time is CPU time, recording the demonstrations included. Success is over 100 fresh draws
of shape, size, position and yaw. The sweep is `robogate sweep config/sweep.yaml`, with 50 draws at
each speed.
"""

import time
from pathlib import Path

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Spec
from robogate_ros.campaign.sampling import ConditionSampler
from sim_bridge.bench import Job
from sim_bridge.executors import open_executor
from sim_bridge.executors.executor import Executor
from sim_bridge.suites.sweep import DEFAULT_SPEEDS, SpeedCurve, measure_speed_curve

SWEEP_SPEC_PATH = Path(__file__).parents[1] / "config/sweep.yaml"
CONDITIONS = {
    "size": {"range": [0.025, 0.06]},
    "shape": {"choices": ["box", "cylinder"]},
    "placement": "random",
}
TRIAL_COUNT, SWEEP_DRAW_COUNT = 100, 50


def count_successes(spec: Spec, executor: Executor) -> int:
    sampler = ConditionSampler(spec.space, 0, "benchmark")
    results = executor.map(Job(*sampler[index]) for index in range(TRIAL_COUNT))
    return sum(bool(result.success) for result in results)


def measure_clone(robot: str, task: str) -> list[BenchmarkFigure]:
    spec = Spec.from_dict({"robot": robot, "task": task, "conditions": CONDITIONS})
    with open_executor(spec) as executor:
        expert_successes = count_successes(spec, executor)
    start_time = time.process_time()
    with open_executor(spec.replace(policy="clone")) as executor:
        training_s = time.process_time() - start_time
        clone_successes = count_successes(spec, executor)
    return [
        BenchmarkFigure(
            f"Training, {task} on {robot}", f"{training_s:.0f} s", "under 60 s", training_s < 60
        ),
        BenchmarkFigure(
            f"Successes, {task} on {robot}",
            f"{clone_successes} of {TRIAL_COUNT}",
            baseline=f"expert {expert_successes}",
        ),
    ]


def sweep_policy(policy: str) -> SpeedCurve:
    spec = Spec.load(SWEEP_SPEC_PATH).replace(policy=policy)
    with open_executor(spec) as executor:
        return measure_speed_curve(spec, executor, DEFAULT_SPEEDS, SWEEP_DRAW_COUNT, 0)


def format_rates(curve: SpeedCurve) -> str:
    return ", ".join(f"{rate.value:.0%}" for rate in curve.rates)


def main() -> None:
    figures = [*measure_clone("ur5e", "pick_place"), *measure_clone("fr3", "insert")]
    clone_curve, expert_curve = sweep_policy("clone"), sweep_policy("scripted")
    speeds_text = ", ".join(f"{speed:g}" for speed in DEFAULT_SPEEDS)
    formatters = {
        f"Success at speeds {speeds_text}": format_rates,
        "Area under that curve": lambda curve: f"{curve.area:.2f}",
        "Highest speed that holds 80%": lambda curve: str(curve.highest_speed),
    }
    for name, format_curve in formatters.items():
        baseline = f"expert {format_curve(expert_curve)}"
        figures.append(BenchmarkFigure(name, format_curve(clone_curve), baseline=baseline))
    publish_figures("clone", figures)


if __name__ == "__main__":
    main()
