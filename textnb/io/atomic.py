"""Changing files so that readers see the old content or the new, never a part."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, new_mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a stream that becomes `path` if the block succeeds, and vanishes if it fails.

    An existing file keeps its permissions and owner; a new one gets `new_mode` less the umask.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        # Renaming over a device or a pipe, such as /dev/stdout, would destroy it.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    old = target.stat() if target.exists() else None
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    mode = 0o600 if old else new_mode
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if old:
            if hasattr(os, "chown"):
                with suppress(PermissionError):  # Only root may give a file away.
                    os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Take turns with other processes that update `path`. The lock dies with its process."""
    from filelock import FileLock

    with FileLock(os.path.realpath(path) + ".lock"):
        yield
