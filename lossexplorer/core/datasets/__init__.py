"""Labeled data sets, the built-in generators and their distributions."""
