"""Changing files so that readers see the old content or the new, never a part."""

import errno
import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from textnb.io.permissions import check_permission, copy_permissions

PathLike = str | os.PathLike[str]

# Linux gives up on a chain of symbolic links at this length.
_MAX_LINKS = 40
# Even at four bytes a character, a temporary file's name stays within the usual 255 bytes.
_NAME_CHARACTERS = 40
# The lock is empty, and has to serve whoever may write the model, now or after a later chmod.
_LOCK_MODE = 0o666


def descriptor_of(path: PathLike) -> int | None:
    """Return the open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    name = os.fspath(path)
    # realpath would go one link too far, to the file that the descriptor is open on.
    for _ in range(_MAX_LINKS):
        folder, last = os.path.split(name)
        if last.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(last)
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


def is_stream(path: PathLike) -> bool:
    """Tell a descriptor, a device or a pipe, which is written to and never replaced."""
    return descriptor_of(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def check_writable(path: PathLike) -> None:
    """Raise the OSError that `replacing` would, so that a caller can ask before long work."""
    name = os.fspath(path)
    if not name:
        raise FileNotFoundError("the name of the file to write is empty; give one")
    if os.path.isdir(name) or name.endswith(("/", os.sep)):
        raise OSError(errno.EISDIR, "is a folder; name a file to write", name)
    if is_stream(name):
        return
    folder = os.path.dirname(os.path.realpath(name) if os.path.islink(name) else name) or "."
    if not os.path.isdir(folder):
        raise OSError(errno.ENOENT, f"there is no folder {folder}; create it first", name)
    if not os.access(folder, os.W_OK):
        problem = f"no permission to write in the folder {folder}; get it, or write elsewhere"
        raise OSError(errno.EACCES, problem, name)
    if os.path.exists(name):
        check_permission(name)


class _Sequential(io.FileIO):
    """Positions would mislead a zip writer: `>>` writes only at the end, and /dev/null has none."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation("tell")


def _open_stream(path: PathLike) -> BinaryIO:
    descriptor = descriptor_of(path)
    if descriptor is None:
        return io.BufferedWriter(_Sequential(path, "w"))
    os.stat(path)  # Unlike dup, this names the path if the descriptor is closed.
    if sys.stdout:
        sys.stdout.flush()
    # Opening the path again would truncate a file that the shell opened for appending.
    return io.BufferedWriter(_Sequential(os.dup(descriptor), "w"))


@contextmanager
def replacing(
    path: PathLike, new_mode: int = 0o666, before_rename: Callable[[], object] = lambda: None
) -> Iterator[BinaryIO]:
    """Yield a stream that becomes `path` if the block succeeds, and vanishes if it fails.

    An existing file keeps its permissions; a new one gets `new_mode` less the umask.
    `before_rename` is called once the content is on disk, as the last chance to fail.
    A path that `is_stream` is written to directly, and the stream then cannot seek.
    """
    check_writable(path)
    if is_stream(path):
        with _open_stream(path) as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name[:_NAME_CHARACTERS]}.{os.urandom(6).hex()}.tmp")
    exists = target.exists()

    def create(name: str, flags: int) -> int:
        return os.open(name, flags, stat.S_IRUSR | stat.S_IWUSR if exists else new_mode)

    try:
        with open(temporary, "x+b", opener=create) as stream:
            if exists:
                copy_permissions(os.fspath(path), stream.fileno())
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        before_rename()
        temporary.replace(target)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename == str(temporary):
            error.filename = os.fspath(path)
        raise
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut."""
    # Not every system can. The file has changed by now, so an error would tell a lie.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Take turns with other processes that update `path`. The lock dies with its process."""
    from filelock import FileLock

    lock = os.path.realpath(path) + ".lock"
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock, mode=_LOCK_MODE))
        except PermissionError as error:
            problem = "no permission to use this lock; delete it while no command is running"
            raise OSError(errno.EACCES, problem, lock) from error
        yield
