"""Helpers that several test modules share, and the long checks."""
