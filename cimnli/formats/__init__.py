"""The one place where stored files are read by their version, and brought up to today's."""
