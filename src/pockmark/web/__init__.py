"""The bench in a browser: take, name, review and rank photos."""
