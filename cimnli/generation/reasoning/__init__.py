"""Reasoning splits, such as cim-bench-1: a closer view of the scene, and a module for each kind of instruction."""
