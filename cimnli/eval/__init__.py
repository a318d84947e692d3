"""The harness: predictions, per-example scores, summaries and reports. It imports no model."""
