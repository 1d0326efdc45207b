"""Reads labelled photos in the formats that labs have them in. Needs no torch."""
