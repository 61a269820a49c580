"""Campaigns whose outcomes and assessments come from a formula for the load margin."""

import numpy as np

from robogate_ros import Campaign, Spec
from robogate_ros.domain.assessment import Alarm, Assessment, Interval

_DEFAULT_SPEC = {
    "policy": {"name": "act-40k"},
    "conditions": {
        "friction": {"range": [0.05, 1.2], "scale": "log", "operating": [0.6, 1.2]},
        "mass": {"range": [0.05, 2], "scale": "log", "operating": [0.05, 0.4], "unit": "kg"},
        "speed": {"range": [1, 2.5], "operating": [1, 1.5]},
    },
    "explore": {"trials": 60, "sampler": "lhs"},
}


def build_spec(**overrides):
    return Spec.from_dict(_DEFAULT_SPEC | overrides)


def build_assessment(load_margin, alarm_text="the load margin is thin"):
    """Return the assessment of a grasp that succeeds if `load_margin` exceeds 1."""
    is_success = load_margin > 1
    t = np.linspace(0, 3, 16).tolist()
    stages = ("grasp", "lift", "carry", "release")[: 4 if is_success else 2]
    return Assessment(
        "success" if is_success else "failure",
        None if is_success else "drop",
        termination="right" if is_success else "early",
        intervals=tuple(
            Interval(stage, index / 2, index / 2 + 0.5) for index, stage in enumerate(stages)
        ),
        alarms=() if is_success else (Alarm(0.8, "margin", alarm_text),),
        measures={"load_margin": load_margin},
        trace={"t": t, "force": [None, *t[1:]], "load_margin": [None] * 4 + [load_margin] * 12},
    )


def compute_friction_margin(conditions):
    return 2 * conditions["friction"] / conditions["mass"]


def run_synthetic_campaign(directory, spec, compute_margin=compute_friction_margin, **options):
    """Run a campaign to its end, and return it closed."""
    with Campaign.open(directory, spec, seed=1, **options) as campaign:
        while not campaign.finished:
            trial = campaign.propose(accept=True)
            assessment = build_assessment(compute_margin(trial.conditions))
            is_success = assessment.outcome == "success"
            campaign.record(trial.id, is_success, assessment.failure_mode, assessment=assessment)
    return campaign
