"""The models that NeuroSIM is compared with."""
