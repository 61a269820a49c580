"""Decides when the proposal's markers are rebuilt, and with which risk model."""

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.robot import load_profile
from robogate_ros.live.driver import LiveDriver
from robogate_ros.report.markers.proposal import PositionFunction, build_proposal_shapes
from robogate_ros.report.markers.shapes import MarkerShape
from robogate_ros.report.markers.task import build_goal_shapes
from robogate_ros.risk.model import RiskModel
from robogate_ros.scoring.goal import select_goal

REFIT_GROWTH_FACTOR = 1.1  # The ratio of the trial counts at consecutive refits.


class RiskModelCache:
    """A risk model that may lag slightly behind `campaign`.

    A refit delays the next request by about a second, and one more trial barely changes the model.
    """

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        self._model: RiskModel | None = None
        self._fitted_trial_count = 0

    def get_model(self) -> RiskModel:
        """Return the model, refitted if the trial count has grown by `REFIT_GROWTH_FACTOR`."""
        trial_count = len(self._campaign.trials)
        if self._model is None or trial_count >= REFIT_GROWTH_FACTOR * self._fitted_trial_count:
            self._model, self._fitted_trial_count = self._campaign.risk_model(), trial_count
        return self._model


class ProposalView:
    """The markers of the current trial of `driver`, placed on the table by `locate_object`."""

    def __init__(self, driver: LiveDriver, locate_object: PositionFunction) -> None:
        self._driver, self._locate_object = driver, locate_object
        self._model_cache = RiskModelCache(driver.machine.experiment.campaigns[0])
        self._mounting = load_profile(driver.machine.spec.robot).chain.mounting
        self._drawn_trial_id: int | None = None

    def is_outdated(self) -> bool:
        """Return whether the current trial has changed since `build_shapes` was called."""
        trial = self._driver.machine.current_trial
        return self._drawn_trial_id != (trial.id if trial else None)

    def build_shapes(self) -> list[MarkerShape]:
        """Build the markers. A blind experiment shows no risk, which would identify the policy."""
        machine, verdict = self._driver.machine, self._driver.verdict
        trial = machine.current_trial
        self._drawn_trial_id = trial.id if trial else None
        if trial is None:
            return []
        model = self._model_cache.get_model() if verdict and verdict.counts.explore else None
        shapes = build_proposal_shapes(machine.spec, trial.conditions, model, self._locate_object)
        goal = select_goal(machine.spec, trial.conditions, mounting=self._mounting)
        return [*shapes, *build_goal_shapes(goal)]
