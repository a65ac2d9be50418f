"""Table import in the window."""
