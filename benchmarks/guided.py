"""Hardware trials to certify 92% at 95% confidence with a simulated guide, through `Campaign`.

Four conditions, of which two matter. The policy succeeds 10% of the time in 3% of the operating
range and 99.7% elsewhere, which is 97% in all. That region is a corner box, or the triangle beyond
a ratio of two conditions. Each of five simulators for each shape has 2,000 Latin hypercube trials
on that surface, and guides 60 campaigns. Probes count as trials, and the budget is 300. A test that
knows the surface needs 71 trials. The wrong simulator is the same one, while the real policy
fails in another 8.8% of the range instead (91.8% in all), or succeeds 97% of the time everywhere.
The baseline is the same campaign with no guide. The good simulator's rows and false GO, which
lie near their targets, have ten times as many campaigns, and ± is the standard error. The exact
false GO is by recursion over the counts, for the worst of the ten exclusions, where the region
always fails and the whole succeeds at 91.9%.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import sem

from benchmarks.figures import BenchmarkFigure, publish_figures
from robogate_ros import Campaign, Spec
from robogate_ros.campaign.state import build_gate
from robogate_ros.gate.forecast import compute_forecasts

SIMULATOR_COUNT, CAMPAIGN_COUNT = 5, 60
SPEC = Spec.from_dict(
    {
        "conditions": {name: {"range": [0, 1]} for name in "abcd"},
        "explore": {"trials": 0, "sampler": "lhs"},
    }
)
HARDWARE_SPEC = SPEC.replace(evidence="hardware")
SuccessSurface = Callable[[dict], float]


def build_surface(is_in_failing_region: Callable[[dict], bool]) -> SuccessSurface:
    return lambda conditions: 0.1 if is_in_failing_region(conditions) else 0.997


SURFACES_BY_SHAPE = {
    "box": build_surface(lambda conditions: conditions["a"] > 0.85 and conditions["b"] < 0.2),
    "triangle": build_surface(lambda conditions: conditions["a"] - conditions["b"] > 1 - 0.06**0.5),
}
MISPREDICTED_SURFACE = build_surface(lambda conditions: conditions["c"] < 0.088)


def simulate_guide(surface: SuccessSurface, seed: int) -> Campaign:
    rng = np.random.default_rng(seed)
    guide = Campaign.open(None, SPEC.replace(explore={"trials": 2000, "sampler": "lhs"}), seed=seed)
    for trial in guide.propose_batch(2000):
        guide.record(trial.id, rng.random() < surface(trial.conditions))
    return guide


def run_guided_campaigns(
    surface: SuccessSurface,
    guide: Campaign | None,
    rng: np.random.Generator,
    campaign_count: int = CAMPAIGN_COUNT,
) -> np.ndarray:
    """Return a row for each campaign: its trial count, and whether it gave GO."""
    results = []
    for seed in rng.integers(2**31, size=campaign_count):
        campaign = Campaign.open(None, HARDWARE_SPEC, sim=guide, seed=seed)
        while not campaign.finished:
            trial = campaign.propose()
            campaign.record(trial.id, rng.random() < surface(trial.conditions))
        results.append((len(campaign.trials), campaign.verdict().decision == "GO"))
    return np.array(results)


def compute_exact_false_go(guide: Campaign) -> float:
    state = Campaign.open(None, HARDWARE_SPEC, sim=guide).state
    exclusion = state.candidate_exclusion
    test = build_gate(HARDWARE_SPEC, state.manifest, exclusion).tests[0]
    return compute_forecasts(test, 300, [0.919 / (1 - (exclusion.share if exclusion else 0))])[0].go


def main() -> None:
    rng, runs, max_exact_false_go = np.random.default_rng(2027), {}, 0.0
    for seed in range(100, 100 + SIMULATOR_COUNT):
        for shape, surface in SURFACES_BY_SHAPE.items():
            guide = simulate_guide(surface, seed)
            real_surfaces = {
                shape: surface,
                "wrong": MISPREDICTED_SURFACE,
                "healthy": lambda conditions: 0.97,
            }
            for name, real_surface in real_surfaces.items():
                campaign_count = CAMPAIGN_COUNT * (1 if name == "healthy" else 10)
                runs.setdefault(name, []).append(
                    run_guided_campaigns(real_surface, guide, rng, campaign_count)
                )
            max_exact_false_go = max(max_exact_false_go, compute_exact_false_go(guide))
            runs.setdefault("unguided", []).append(run_guided_campaigns(surface, None, rng))
        uninformative_guide = simulate_guide(lambda conditions: 0.97, seed)
        runs.setdefault("uninformative", []).append(
            run_guided_campaigns(SURFACES_BY_SHAPE["box"], uninformative_guide, rng)
        )
    mean_trials, go_rates = (
        {name: np.concatenate(runs[name])[:, i].mean() for name in runs} for i in (0, 1)
    )
    unguided_trials = f"{mean_trials['unguided']:.0f}"
    figures = [
        BenchmarkFigure(
            f"Trials, good simulator, {shape}",
            f"{mean_trials[shape]:.1f} ± {sem([batch[:, 0].mean() for batch in runs[shape]]):.1f}",
            "90",
            mean_trials[shape] <= 90,
            unguided_trials,
        )
        for shape in SURFACES_BY_SHAPE
    ]
    for name, text in (
        ("uninformative", "predicts nothing"),
        ("healthy", "wrongly predicts a failing corner"),
    ):
        ratio = mean_trials[name] / mean_trials["unguided"]
        measured = f"{mean_trials[name]:.0f} ({ratio:.2f}x)"
        figures.append(
            BenchmarkFigure(
                f"Trials, simulator {text}", measured, "1.25x", ratio <= 1.25, unguided_trials
            )
        )
    false_go_rate = go_rates["wrong"]
    standard_error = np.sqrt(false_go_rate * (1 - false_go_rate) / sum(map(len, runs["wrong"])))
    figures += [
        BenchmarkFigure(
            "False GO, wrong simulator",
            f"{false_go_rate:.1%} ± {standard_error:.1%}",
            "5%",
            false_go_rate <= 0.05,
        ),
        BenchmarkFigure(
            "False GO with a region excluded, exact",
            f"{max_exact_false_go:.2%}",
            "5%",
            max_exact_false_go <= 0.05,
        ),
    ]
    publish_figures("guided", figures)


if __name__ == "__main__":
    main()
