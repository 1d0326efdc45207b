"""Draws photos of roots whose holes are known. Sizes are in millimetres, colours in RGB."""
