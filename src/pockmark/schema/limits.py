"""The largest input that is accepted."""

from pockmark.errors import PhotoError

MAX_MEGAPIXELS = 250
MAX_MEGABYTES = 300
MAX_TILES = 5_000
MAX_VIEWS = 16  # of one plot

# Images in one call of a network. Engine profiles and Triton's batches both come from this.
MAX_BATCH = 64

# A photo at the limit, with room for the rest of its request.
MAX_MESSAGE_BYTES = (MAX_MEGABYTES + 1) * 10**6


def check_file_size(size_bytes: int) -> None:
    if size_bytes == 0:
        raise PhotoError("the file is empty")
    if size_bytes > MAX_MEGABYTES * 10**6:
        raise PhotoError(
            f"the file is too large: {size_bytes / 1e6:.1f} MB, "
            f"over the limit of {MAX_MEGABYTES} MB"
        )
