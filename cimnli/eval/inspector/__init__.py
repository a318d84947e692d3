"""The inspector: a supervised detector, and the verdict that it reaches on an edit."""
