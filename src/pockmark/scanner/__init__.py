"""Where a scan runs, in this process or through a server, and the Python API over both."""
