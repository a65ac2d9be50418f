"""Scenes (data and settings), the training runs that they determine, and their analyses."""
