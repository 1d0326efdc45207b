"""Serves bundles as Triton ensembles."""
