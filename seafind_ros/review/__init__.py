"""An operator's verdicts."""
