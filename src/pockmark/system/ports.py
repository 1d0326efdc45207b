"""Takes a port, or says why not."""

import os
import socket

from pockmark.errors import ServerError


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (
            error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        )
        raise ServerError(
            f"cannot listen on {host}:{port}: {cause}; choose another --port"
        ) from error
