"""The errors that pockmark raises on purpose. Each message is one line, fit to show a user."""


class PockmarkError(Exception):
    """Base of every error below."""


class UsageError(PockmarkError):
    """The call itself is wrong: an option out of range, a missing path or a missing extra."""


class BundleError(PockmarkError):
    """A model is unknown, damaged or too new."""


class PhotoError(PockmarkError):
    """One photo cannot be read or scanned. Scanners turn it into an `error` result."""


class ScanError(PockmarkError):
    """One scan failed through no fault of its photo, as when memory ran out. It may be retried."""


class EngineError(PockmarkError):
    """A TensorRT engine cannot be built or run, or it disagrees with the reference."""


class ServerError(PockmarkError):
    """Triton cannot be started or reached."""
