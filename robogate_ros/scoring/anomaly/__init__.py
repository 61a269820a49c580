"""Anomaly scores against a nominal model of good episodes, and their conformal alarms."""
