"""Partitions the condition space into axis-aligned boxes, which can be described in words."""

from collections.abc import Iterator

import numpy as np

from robogate_ros.domain.axis import ChoiceAxis, FloatArray
from robogate_ros.domain.conditions import Region
from robogate_ros.domain.space import ConditionSpace


def partition_space(
    space: ConditionSpace,
    matrix: FloatArray,
    target: FloatArray,
    max_box_count: int,
    min_points_per_box: int,
) -> list[Region]:
    """Return the leaves of a regression tree: boxes in which `target` is nearly constant.

    Args:
        space: The condition space.
        matrix: (n, axes) points, as `space.to_matrix` gives them.
        target: (n,) values at those points.
        max_box_count: The maximum number of boxes.
        min_points_per_box: The minimum number of points in each.

    Returns:
        The boxes, or none if the tree makes no split.
    """
    from sklearn.tree import DecisionTreeRegressor  # slow to import, and seldom needed

    # (axis index, level): one feature for each range, and one indicator for each choice.
    features: list[tuple[int, float | None]] = []
    for axis_index, axis in enumerate(space.axes):
        levels = axis.levels.tolist() if isinstance(axis, ChoiceAxis) else [None]
        features += [(axis_index, level) for level in levels]
    if not features or not len(matrix):
        return []
    columns = [matrix[:, i] if level is None else matrix[:, i] == level for i, level in features]
    regressor = DecisionTreeRegressor(
        max_leaf_nodes=max_box_count, min_samples_leaf=min_points_per_box, random_state=0
    )
    tree = regressor.fit(np.column_stack(columns), target).tree_

    def iter_leaves(node: int, region: Region) -> Iterator[Region]:
        if tree.children_left[node] < 0:
            yield region
            return
        axis_index, level = features[tree.feature[node]]
        axis = space.axes[axis_index]
        if isinstance(axis, ChoiceAxis):
            (split_choice,) = axis.decode_column(np.array([level]))
            choices = region.get(axis.name, axis.condition.choices)
            left, right = [choice for choice in choices if choice != split_choice], [split_choice]
        else:
            low, high = region.get(axis.name, axis.condition.range)
            left_high = right_low = float(tree.threshold[node])
            if axis.levels is not None:
                split_index = np.searchsorted(axis.levels, right_low, side="right")
                left_high, right_low = axis.levels[split_index - 1 : split_index + 1].tolist()
            left, right = [low, left_high], [right_low, high]
        yield from iter_leaves(tree.children_left[node], region | {axis.name: left})
        yield from iter_leaves(tree.children_right[node], region | {axis.name: right})

    return [region for region in iter_leaves(0, {}) if region]
