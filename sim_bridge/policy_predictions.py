"""Query a spec's policy on every episode of a dataset, for `robogate rank`."""

from collections.abc import Iterator, Mapping

import numpy as np

from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.spec import Spec
from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.recordings.demonstrations.dataset import Dataset
from sim_bridge.open_loop import OpenLoopPredictor
from sim_bridge.policies import create_policy


def predict_dataset(
    name: str,
    spec: Spec,
    policy_spec: PolicySpec,
    dataset: Dataset,
    layout: SignalLayout,
    cameras: Mapping[str, str],
) -> Iterator[np.ndarray]:
    """Run a policy open loop on recorded observations.

    Args:
        name: The checkpoint's name, for error messages.
        spec: Gives the robot and the task.
        policy_spec: The policy to query.
        dataset: The episodes.
        layout: Their signal layout.
        cameras: The dataset's image field for each of the policy's cameras, where names differ.

    Yields:
        (T, L, D) chunks for each episode, in the dataset's action columns, units and frame rate.
    """
    predictor = OpenLoopPredictor(dataset, layout, load_profile(spec.robot), cameras)
    with create_policy(spec, policy_spec, whole_chunks=True) as policy:
        for episode in dataset.episodes:
            yield predictor.predict_chunks(policy, episode, name)
