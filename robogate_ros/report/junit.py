"""A verdict as JUnit XML, for a CI server. An undecided test case counts as a failure."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import CriterionResult, Decision, EvidenceSource, Verdict
from robogate_ros.report.outcome_sources import format_source_counts, get_collision_status
from robogate_ros.report.publication import OutputFile, publish_verdict
from robogate_ros.report.safety_records import describe_violation
from robogate_ros.system.control_characters import escape_control_characters
from robogate_ros.system.file_types import JUNIT
from robogate_ros.system.owned_files import check_replaceable

_VERDICT_PROPERTIES = (
    *("evidence", "policy", "policy_hash", "spec_hash", "version", "seed"),
    *("withdrawn", "attempts", "retry_reason", "scorer_unreliability", "checkpoint_count"),
)
_PASSING_STATUSES = ("GO", "pass")  # of the verdict, and of a criterion
_DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2}


def check_junit_path(path: Path) -> None:
    """Raise `OSError` unless `path` is a stream, or a file that `write_junit` may replace."""
    if isinstance(stream := _find_stream(path), int):
        os.fstat(stream)  # If it is closed now, it may be the store's descriptor later.
    elif stream is None:
        check_replaceable(path, JUNIT)


def write_junit(
    campaign: Campaign, path: Path, required_evidence: EvidenceSource | None = None
) -> Verdict:
    """Write a campaign's verdict as JUnit XML, and return that verdict.

    Args:
        campaign: The campaign. It is refreshed from its store.
        path: A file, a pipe, or a descriptor such as /dev/stdout.
        required_evidence: As in `Campaign.verdict`.
    """
    return publish_junit(
        path,
        [campaign],
        lambda: (campaign.verdict(required_evidence=required_evidence), campaign.trials),
    )


def publish_junit(
    path: Path,
    campaigns: Sequence[Campaign],
    get_content: Callable[[], tuple[Verdict, Sequence[Trial]]],
) -> Verdict:
    """Write a verdict as JUnit XML to `path`, as in `write_junit`, and return that verdict.

    Args:
        campaigns: Those on which it depends. They are refreshed from their stores.
        get_content: Returns the current arguments of `format_junit`.
    """
    content = get_content()

    def refresh_decision() -> Decision:
        nonlocal content
        content = get_content()
        return content[0].decision

    if (stream := _find_stream(path)) is None:
        output = OutputFile(path, JUNIT, lambda: format_junit(*content))
        publish_verdict([output], campaigns, refresh_decision)
    else:
        with open(stream, "w", encoding="utf-8", closefd=stream is path) as file:
            file.write(format_junit(*content) + "\n")
    return content[0]


def _find_stream(path: Path) -> int | Path | None:
    """Return the descriptor that `path` names, or `path` if it is a pipe or a terminal.

    Opening a descriptor's path would truncate the file to which the shell has redirected it.
    """
    if match := _DESCRIPTOR_PATH.fullmatch(str(path)):
        return int(match[1])
    is_stream = path.is_fifo() or path.is_char_device()
    return _STANDARD_DESCRIPTORS.get(str(path), path if is_stream else None)


def format_junit(verdict: Verdict, trials: Sequence[Trial] = ()) -> str:
    """Return the test suite of a campaign.

    Args:
        verdict: Gives a test case for itself, each criterion and each violation outside a trial.
        trials: Give the sources of the outcomes, and a test case for each dismissed collision.
    """
    cases: list[tuple[str, str, str]] = [("verdict", verdict.decision, verdict.summary)]
    cases += [
        (criterion.name, criterion.status, _format_criterion(criterion))
        for criterion in verdict.criteria
    ]
    cases += [
        (
            f"violation_{violation.id}",
            "pass" if violation.dismissal else "undismissed",
            describe_violation(violation),
        )
        for violation in verdict.violations
    ]
    cases += [
        (f"collision_in_trial_{trial.id}", "pass", f"Dismissed: {trial.collision_dismissal}")
        for trial in trials
        if get_collision_status(trial) == "dismissed"
    ]
    failure_count = sum(status not in _PASSING_STATUSES for _, status, _ in cases)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name="robogate",
        tests=str(len(cases)),
        failures=str(failure_count),
        errors="0",
    )
    properties = ElementTree.SubElement(suite, "properties")
    values = {name: getattr(verdict, name) for name in _VERDICT_PROPERTIES}
    values["awaiting_label"] = verdict.counts.awaiting_label
    values["outcome_sources"] = format_source_counts(trials)
    for name, value in values.items():
        ElementTree.SubElement(properties, "property", name=name, value=str(value))
    for name, status, message in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=verdict.policy, name=name)
        if status in _PASSING_STATUSES:
            ElementTree.SubElement(case, "system-out").text = message
        else:
            ElementTree.SubElement(case, "failure", type=status, message=message)
    ElementTree.indent(root)
    return escape_control_characters(ElementTree.tostring(root, "unicode"))


def _format_criterion(criterion: CriterionResult) -> str:
    estimate, lower, upper = map(
        criterion.format_value, (criterion.estimate, criterion.lower, criterion.upper)
    )
    return (
        f"{criterion.requirement}: {estimate} of {criterion.trials} trials, "
        f"bounds {lower} to {upper}"
    )
