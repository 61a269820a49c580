"""Tasks, which define the stages of a trial and classify its outcome."""
