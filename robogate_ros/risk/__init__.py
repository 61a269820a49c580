"""Where a policy fails: the risk model, its findings, and the choice of explore trials."""
