"""The numerical core, which depends only on numpy."""
