"""Scenario suites and the speed sweep. Their results inform, and never certify."""
