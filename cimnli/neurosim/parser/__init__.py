"""Module 2, the semantic parser: from an instruction to a program."""
