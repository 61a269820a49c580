"""The final output of a campaign on the command line: its verdict, boundary and report."""

from dataclasses import asdict

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.cli.output import console, print_json, print_verdict, show_busy_indicator
from robogate_ros.domain.verdict import Verdict
from robogate_ros.report.campaign_page import write_report
from robogate_ros.risk.findings import summarise


def report_campaign_result(campaign: Campaign, as_json: bool) -> Verdict:
    """Write report.html, print the verdict and the failure boundary, and return the verdict.

    Args:
        campaign: A campaign with a directory.
        as_json: Whether to print one JSON object instead of text.
    """
    with show_busy_indicator("Fitting the risk model and writing the report"):
        findings = summarise(campaign.risk_model(), required=campaign.spec.gate.success_rate)
        report_path = write_report(campaign, findings=findings)
    verdict = campaign.verdict()  # after the report, which may have replayed a label
    if as_json:
        print_json(asdict(verdict) | {"findings": findings, "report": str(report_path)})
        return verdict
    print_verdict(verdict)
    console.print("\nFailure boundary", style="bold")
    for line in findings.lines():
        console.print(line)
    console.print(f"\nReport: {report_path}", soft_wrap=True)
    return verdict
