"""The `hard` split: chains whose every hop depends on where it starts."""
