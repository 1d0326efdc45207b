"""Makes users' text safe to print."""


def printable(text: str) -> str:
    """Escapes what would steer a terminal, or could not be encoded."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
