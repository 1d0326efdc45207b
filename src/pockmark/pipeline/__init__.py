"""Segment, tile, detect, merge and measure, as plain functions on arrays. No I/O happens here.

Coordinates are continuous: pixel `i` covers `i` to `i + 1`.
"""
