"""The stages that train NeuroSIM. They see `WeakExample`s and nothing else."""
