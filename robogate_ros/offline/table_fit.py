"""A risk model, with its findings and cross-validation, for trials that were run elsewhere."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from robogate_ros.domain.errors import BadInput
from robogate_ros.recordings.trial_table import TrialTable
from robogate_ros.risk.findings import Findings, summarise
from robogate_ros.risk.model import RiskModel
from robogate_ros.risk.validation import CrossValidationResult, Split, cross_validate


@dataclass(frozen=True)
class TrialTableFit:
    """The analysis of one table. `validation` is None if it was skipped or an outcome is rare."""

    table: TrialTable
    model: RiskModel
    findings: Findings
    validation: CrossValidationResult | None

    def to_dict(self) -> dict[str, Any]:
        """Return the content of fit.json."""
        return {
            "conditions": list(self.model.space.names),
            "outcome": self.table.outcome_column,
            "left_out": self.table.excluded_columns,
            "without_outcome": self.table.unlabelled_row_count,
            "validation": self.validation and asdict(self.validation),
            **asdict(self.findings),
        }

    def format_summary(self) -> str:
        """Return the columns used, the scores, the findings and the equation, as plain text."""
        findings = self.findings
        lines = [*self._describe_inputs(), "", *findings.lines()]
        if closed_form := findings.closed_form:
            lines += ["", closed_form.equation]
            lines += [
                f"  {term.name}: {term.coefficient:.4g} ({term.low:.4g} to {term.high:.4g})"
                for term in closed_form.terms
            ]
        return "\n".join([*lines, "", findings.operating_yaml])

    def _describe_inputs(self) -> list[str]:
        table, validation = self.table, self.validation
        lines = [
            f"{self.findings.trials:,} trials, of which {self.findings.failures:,} failed, "
            f"by the column {table.outcome_column}.",
            f"Conditions: {', '.join(table.spec.space.names)}.",
        ]
        if table.excluded_columns:
            columns = (f"{name} ({reason})" for name, reason in table.excluded_columns.items())
            lines.append(f"Left out: {', '.join(columns)}.")
        if table.unlabelled_row_count:
            lines.append(f"Rows with no outcome, not used: {table.unlabelled_row_count:,}.")
        if validation:
            lines.append(
                f"Cross-validated in {validation.folds} folds{' by group' * validation.grouped}: "
                f"AUC {validation.auc:.3f}, log loss {validation.log_loss:.3f}, "
                f"calibration error {validation.calibration_error:.1%}."
            )
        return lines


def fit_trial_table(
    table: TrialTable,
    *,
    fold_count: int = 5,
    required_rate: float | None = None,
    solve_for: str | None = None,
    track_progress: Callable[[list[Split]], Iterable[Split]] = iter,
) -> TrialTableFit:
    """Fit a risk model to a table of trials, compute its findings and cross-validate it.

    Args:
        table: The trials, from `read_trials`.
        fold_count: Number of cross-validation folds, or 0 to skip it.
        required_rate: The success rate, from 0 to 1, that the suggested range must reach. Defaults
            to that of the table's spec.
        solve_for: The condition to solve the boundary for. Defaults to the most important one.
        track_progress: Wraps the list of cross-validation splits, as a progress bar does.

    Raises:
        BadInput: If `fold_count` is invalid, or there is no boundary along `solve_for`.
    """
    if fold_count < 0 or fold_count == 1:
        raise BadInput(
            f"--folds should be 2 or more, or 0 to skip cross-validation, got {fold_count}"
        )
    model = RiskModel.fit(table.spec, table.matrix, table.successes, table.failure_modes)
    findings = summarise(model, required_rate, solve_for)
    validation = None
    if fold_count:
        validation = cross_validate(model, table.groups, fold_count, track_progress)
    return TrialTableFit(table, model, findings, validation)
