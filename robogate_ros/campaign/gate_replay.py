"""Keeps a gate up to date with a campaign's certify trials."""

from collections.abc import Callable, Sequence

from robogate_ros.domain.trial import Trial
from robogate_ros.gate.gate import Gate


class GateReplay:
    """A gate that counts each new trial once, and starts again when an earlier one changes.

    Args:
        create_gate: Returns a gate that has counted no trial.
    """

    def __init__(self, create_gate: Callable[[], Gate]) -> None:
        self._create_gate = create_gate
        self._gate: Gate | None = None
        self._revision = 0

    def update_gate(
        self, trials: Sequence[Trial], certify_ids: Sequence[int], revision: int
    ) -> Gate:
        """Return the gate after the certify trials in proposal order, up to the first pending one.

        Args:
            trials: All trials. A trial's id is its index plus 1.
            certify_ids: The ids of the certify trials.
            revision: A number that changes whenever a certify trial changes after it has ended.
        """
        gate, self._gate = self._gate, None  # An interrupt discards a half-updated gate.
        if gate is None or self._revision != revision:
            gate, self._revision = self._create_gate(), revision
        while gate.trial_count < len(certify_ids):
            trial = trials[certify_ids[gate.trial_count] - 1]
            if trial.is_pending:
                break
            gate.add_trial(trial)
        self._gate = gate
        return gate
