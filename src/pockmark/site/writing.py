"""Files that containers read.

Each container has a user of its own, so these are readable by all. The site's folder is closed to
everyone but its owner, and Docker mounts them past it.
"""

from pathlib import Path

from pockmark.system.durable import write_durably


def write_shared(path: Path, content: bytes | str) -> None:
    write_durably(path, content.encode() if isinstance(content, str) else content)
    path.chmod(0o644)


def make_site_folder(site: Path, *shared: str) -> None:
    site.mkdir(parents=True, exist_ok=True)
    site.chmod(0o700)
    for name in shared:
        (site / name).mkdir(exist_ok=True)
        (site / name).chmod(0o755)
