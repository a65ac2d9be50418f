"""Lessons and homework: steps, computed quantities in their text, and grading."""
