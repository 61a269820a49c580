"""Value types that all layers share: spec, conditions, signals, trial, verdict, robot and units."""
