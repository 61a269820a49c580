"""Checks of a cell or a bag before any trial, and the calibration of the wrench sensor."""
