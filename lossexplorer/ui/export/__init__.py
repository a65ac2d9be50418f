"""Figures, animations, handouts and web pages."""
