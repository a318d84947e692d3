"""Other people's editors: diffusers pipelines and hosted services."""
