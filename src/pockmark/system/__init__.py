"""What pockmark needs of the machine: files, threads, ports, secrets and optional packages."""
