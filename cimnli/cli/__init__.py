"""Thin commands over the public functions. Nothing heavy is imported until one runs."""
