"""Checks that apply to every task: they raise alarms and revise the task's prediction."""
