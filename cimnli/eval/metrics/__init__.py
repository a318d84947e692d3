"""The metrics. docs/reference/metrics.md defines each."""
