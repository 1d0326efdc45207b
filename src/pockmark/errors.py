"""The errors that pockmark raises on purpose. Each message is one line, fit to show a user."""


class PockmarkError(Exception):
    """Base of every error below."""


class UsageError(PockmarkError):
    """The call itself is wrong: an option out of range, a missing path or a missing extra."""


class SheetError(UsageError):
    """A CSV file or a workbook cannot be read, or lacks a column."""


class BundleError(PockmarkError):
    """A model is unknown, damaged or too new."""


class PhotoError(PockmarkError):
    """One photo cannot be read or scanned. Scanners turn it into an `error` result."""


class TelemetryError(PockmarkError):
    """A sidecar or a video gives no position."""


class ScanError(PockmarkError):
    """One scan failed through no fault of its photo, as when memory ran out. It may be retried."""


class StoreError(PockmarkError):
    """A store or a spool is absent, in use, damaged or too new, or cannot be written."""


class StoreAway(StoreError):
    """A store's database server, or its gateway, cannot be reached."""


class PhotoRefused(StoreError):
    """A site will not take one photo, however often it is sent."""


class Outdated(PockmarkError):
    """A change was made to something that has changed since."""


class EngineError(PockmarkError):
    """A TensorRT engine cannot be built or run, or it disagrees with the reference."""


class UnsupportedNetwork(EngineError):
    """TensorRT cannot take a network at all."""


class ServerError(PockmarkError):
    """Triton cannot be started or reached."""


class AccessError(ServerError):
    """A gateway refused the token, or its certificate is not trusted."""


def too_new(what: str, version: object, readable: int) -> str:
    known = f"this pockmark reads up to {readable}"
    return f"{what} has format version {version}, and {known}: upgrade pockmark"
