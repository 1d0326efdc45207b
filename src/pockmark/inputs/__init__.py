"""Reads what users give: photos, sheets and bundles."""
