"""Each script measures one topic beside its baseline, and rewrites its part of the docs."""
