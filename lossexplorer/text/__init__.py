"""User-facing messages about a run, formatted from typed values."""
