"""The streaming scorer: signals in; intervals, margins, alarms and an outcome out."""
