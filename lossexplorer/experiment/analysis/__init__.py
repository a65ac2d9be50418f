"""Numerical analyses of a scene or a run, one for each view. `text` formats the results."""
