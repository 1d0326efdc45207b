"""Serves an app until Ctrl-C."""

import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI


def serve(app: FastAPI, listener: socket.socket, certificate: Path | None = None) -> None:
    settings = uvicorn.Config(
        app,
        log_level="warning",
        ssl_certfile=certificate,
        proxy_headers=False,
        timeout_graceful_shutdown=10,
    )
    uvicorn.Server(settings).run([listener])
