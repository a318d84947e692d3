"""The metrics. docs/metrics.md defines each."""
