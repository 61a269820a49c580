"""The choice of explore trials: active learning of the boundary, within a safety budget."""
