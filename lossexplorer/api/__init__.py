"""The public Python API for fits and figures, documented in docs/python.md."""
