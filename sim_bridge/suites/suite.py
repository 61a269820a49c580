"""Runs a suite, and reports the paper's score beside the verdict that its trials support.

The fields of the result dataclasses are the keys of suite.json.
"""

import hashlib
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pydantic import TypeAdapter, ValidationError

from robogate_ros.campaign.sampling import derive_trial_seed
from robogate_ros.campaign.verdict import build_suite_facts, compute_verdict
from robogate_ros.domain.conditions import Conditions
from robogate_ros.domain.documents import read_text
from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.trial import SAFETY_FAILURE_MODES
from robogate_ros.domain.units import BYTES_PER_MB
from robogate_ros.domain.verdict import Decision, Verdict
from sim_bridge.bench import Job
from sim_bridge.executors.executor import Executor
from sim_bridge.simulator import TrialResult
from sim_bridge.suites.scenarios import ResolvedScenario, ScenarioCategory, Suite, resolve_scenarios
from sim_bridge.suites.scorecard import Scorecard, SuiteMetrics, compute_scorecard

MAX_RESULT_BYTES = 20 * BYTES_PER_MB


@dataclass(frozen=True)
class ScenarioResult:
    """The outcome of one scenario."""

    name: str
    category: ScenarioCategory
    conditions: Conditions
    seed: int
    outcome: str  # success, failure or void
    failure_mode: str | None
    cause: str
    cycle_time: float | None  # s, of a success
    harm: str  # the first safety violation (a collision, a stop or an exceeded limit), or ""
    in_operating_range: bool


@dataclass(frozen=True)
class SuiteResult:
    """The verdict, the scorecard and every scenario's outcome."""

    decision: Decision
    evidence: str
    summary: str
    suite: str
    policy: str
    policy_hash: str
    test_hash: str  # of the robot, the task, and the scenarios with their seeds
    baseline: str | None
    metrics: SuiteMetrics
    scorecard: Scorecard
    scenarios: tuple[ScenarioResult, ...]
    campaign: Verdict | None

    @classmethod
    def read_file(cls, path: str | Path) -> "SuiteResult":
        """Read the suite.json at `path`."""
        try:
            return TypeAdapter(cls).validate_json(read_text(Path(path), MAX_RESULT_BYTES))
        except ValidationError:
            raise BadInput(f"{path} is not the suite.json of `robogate suite --out`") from None


def run_suite(
    spec: Spec,
    suite: Suite,
    executor: Executor,
    *,
    seed: int = 0,
    baseline: SuiteResult | None = None,
    campaign_verdict: Verdict | None = None,
    on_trial: Callable[[], None] = lambda: None,
) -> SuiteResult:
    """Run each scenario once.

    Args:
        spec: The spec that `executor` was opened with.
        suite: The scenarios.
        executor: Runs them, on any simulator.
        seed: Combined with a scenario's name to give its seed.
        baseline: Another policy's result on the same robot, task, scenarios and seed.
        campaign_verdict: The verdict of this policy's campaign under `spec`, if there is one.
        on_trial: Called after each scenario.

    Raises:
        BadInput: A scenario is invalid, or `baseline` is not comparable.
    """
    scenarios = executor.call_simulator(resolve_scenarios, spec, suite)
    # Seeds derive from names, so that adding a scenario does not change the others.
    jobs = [
        Job(
            resolved.conditions,
            derive_trial_seed(seed, zlib.crc32(resolved.scenario.name.encode())),
        )
        for resolved in scenarios
    ]
    test_hash = _compute_test_hash(spec, jobs)
    if baseline and baseline.test_hash != test_hash:
        raise Refused(
            f"the baseline ran another arm, task, suite or seed (test hash "
            f"{baseline.test_hash[:12]}, expected {test_hash[:12]}); run it again on these"
        )

    results = []
    for resolved, job, result in zip(scenarios, jobs, executor.map(jobs), strict=True):
        results.append(_summarize_scenario(resolved, job.seed, result))
        on_trial()
    metrics = _compute_metrics(results)
    edge_successes = [
        result.outcome == "success" for result in results if result.category == "edge"
    ]
    edge_rate = fmean(edge_successes) if edge_successes else None
    verdict = compute_verdict(build_suite_facts(_describe_violation(results), campaign_verdict))
    return SuiteResult(
        decision=verdict.decision,
        evidence="sim",
        summary=verdict.summary,
        suite=suite.name,
        policy=spec.policy.name,
        policy_hash=spec.policy.compute_fingerprint(),
        test_hash=test_hash,
        baseline=baseline.policy if baseline else None,
        metrics=metrics,
        scorecard=compute_scorecard(metrics, edge_rate, baseline.metrics if baseline else None),
        scenarios=tuple(results),
        campaign=campaign_verdict,
    )


def _compute_test_hash(spec: Spec, jobs: Sequence[Job]) -> str:
    definition: list[object] = [
        Path(spec.robot).name,
        spec.task,
        [(job.conditions, job.seed) for job in jobs],
    ]
    # These change the scene and its ground truth. Without them, the hash is that of older suites.
    keys = {"goal", "goal_tolerance", "timeout"}
    if requirements := spec.monitor.model_dump(mode="json", include=keys, exclude_defaults=True):
        definition.append(requirements)
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()


def _summarize_scenario(
    resolved: ResolvedScenario, seed: int, result: TrialResult
) -> ScenarioResult:
    violation = ""
    if result.failure_mode in SAFETY_FAILURE_MODES:
        # A simulator need not give a cause, and an empty text would read as no violation.
        violation = result.cause or f"the trial failed by {result.failure_mode}"
    elif result.assessment and result.assessment.breaches:
        violation = result.assessment.breaches[0].text
    return ScenarioResult(
        name=resolved.scenario.name,
        category=resolved.scenario.category,
        conditions=resolved.conditions,
        seed=seed,
        outcome={True: "success", False: "failure", None: "void"}[result.success],
        failure_mode=result.failure_mode,
        cause=result.cause,
        cycle_time=result.cycle_time if result.success else None,
        harm=violation,
        in_operating_range=resolved.in_operating_range,
    )


def _compute_metrics(results: Sequence[ScenarioResult]) -> SuiteMetrics:
    failure_modes = [result.failure_mode for result in results]
    cycle_times = [result.cycle_time for result in results if result.cycle_time]
    return SuiteMetrics(
        success_rate=fmean(result.outcome == "success" for result in results),
        cycle_time=fmean(cycle_times) if cycle_times else None,
        collisions=failure_modes.count("collision"),
        drop_rate=fmean(mode in ("drop", "early_release") for mode in failure_modes),
        miss_rate=fmean(mode == "miss" for mode in failure_modes),
    )


def _describe_violation(results: Sequence[ScenarioResult]) -> str:
    """Describe the first safety violation inside the operating range, or return ""."""
    for result in results:
        if result.harm and result.in_operating_range:
            return f"In {result.name!r}, inside the operating range, {result.harm}."
    return ""
