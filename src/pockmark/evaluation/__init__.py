"""Scores a bundle against labels, on whole photos, and writes the report."""
