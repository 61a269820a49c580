"""Keeps a paired test up to date with the certify trials of two campaigns."""

from robogate_ros.campaign.state import CampaignState
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.paired import PairedTest


class PairReplay:
    """A paired test that counts each new pair once, and starts again when a trial changes.

    Args:
        baseline: The campaign of the current policy.
        candidate: The campaign of the new policy. Its gate sets the confidence.
        margin: The non-inferiority margin on the success rate.
        is_provisional: Whether a trial that awaits its label counts with its provisional outcome.

    Attributes:
        pairs: The (baseline, candidate) pairs that were counted, in proposal order.
        bounds_history: (pair count, lower bound, upper bound) after each of them.
    """

    def __init__(
        self, baseline: CampaignState, candidate: CampaignState, margin: float, is_provisional: bool
    ) -> None:
        self._states, self._is_provisional = (baseline, candidate), is_provisional
        self._confidence, self._margin = candidate.spec.gate.confidence, margin
        self._reset_test()

    def update_test(self) -> PairedTest:
        """Return the test after the pairs in proposal order, up to the first pending trial."""
        if self._tested_revision != self._revision:
            self._reset_test()
        new_trials = [
            state.iter_whole_range_trials(len(self.pairs), is_provisional=self._is_provisional)
            for state in self._states
        ]
        for baseline_trial, candidate_trial in zip(*new_trials, strict=False):
            self.pairs.append((baseline_trial, candidate_trial))
            self._test.add_pair(baseline_trial.success, candidate_trial.success)
            self.bounds_history.append((len(self.pairs), *self._test.bounds))
        return self._test

    @property
    def _revision(self) -> int:
        return sum(state.trial_index.certify_revision for state in self._states)

    def _reset_test(self) -> None:
        self._test = PairedTest(self._confidence, self._margin)
        self.pairs: list[tuple[Trial, Trial]] = []
        self.bounds_history: list[tuple[int, float, float]] = []
        self._tested_revision = self._revision
