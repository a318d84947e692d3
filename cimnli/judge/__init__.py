"""The judge: it aligns an output to its source, reads it, and compares what it sees with what was asked for."""
