"""NeuroSIM-plus: the same supervision and reasoning, but it repaints only what an edit touches."""
