"""The names of drafts, which say who wrote them, so that those of a killed run can be told from those of a live one."""

import contextlib
import hashlib
import os
import re
import shutil
import socket
import sys
import time
import uuid
from pathlib import Path

# Nothing tells whether a process on another node is alive, short of a lock that the file system may not have.
_ABANDONED_AFTER_SECONDS = 7 * 24 * 3600


def new_draft(target: Path) -> Path:
    """A name beside the target. Drafts of it that killed runs left behind are removed."""
    remove_abandoned(target)
    return target.with_name(f".{target.name}.{_node()}-{os.getpid()}-{uuid.uuid4().hex[:8]}.draft")


def remove_abandoned(target: Path) -> None:
    pattern = re.compile(rf"\.{re.escape(target.name)}\.(\w{{8}})-(\d{{1,9}})-\w{{8}}\.(draft|pieces)")
    with contextlib.suppress(OSError):  # a folder that cannot be used is the writer's to report
        for path in target.parent.iterdir():
            if (name := pattern.fullmatch(path.name)) and _is_abandoned(path, name[1], int(name[2])):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _is_abandoned(draft: Path, node: str, process: int) -> bool:
    if node != _node():
        return time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS
    try:
        os.kill(process, 0)  # sends nothing
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    # A rank that outlived its launcher stays a zombie until it is reaped, which in a container may be never.
    return sys.platform == "linux" and ") Z " in Path(f"/proc/{process}/stat").read_text()


def _node() -> str:
    """Containers on one host may share its name, but not its process numbers."""
    namespace = Path("/proc/self/ns/pid").resolve().name
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:8]
