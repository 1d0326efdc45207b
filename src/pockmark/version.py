"""The release. Cached networks are rebuilt when it changes."""

__version__ = "0.2.0"
