"""The model file: a JSON header and plain arrays in a checksummed, uncompressed zip (.npz)."""

import io
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from textnb.io.atomic import PathLike, is_stream, replacing

File = PathLike | BinaryIO

FORMAT_VERSION = 2
_HEADER = "textnb.json"
# A zip opens with a 30-byte record and then the name of its first member.
_SIGNATURE = slice(30, 30 + len(_HEADER))
_READ_BYTES = 1 << 18


class ModelFileError(ValueError):
    """The file is not a model, is damaged, or comes from a newer textnb."""


def expect(condition: object, what: str) -> None:
    """Refuse a stored model whose parts do not fit together."""
    if not condition:
        raise ValueError(f"inconsistent {what}")


@dataclass
class Stored:
    """A model, or a part of one, as plain data."""

    header: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def nest(self, name: str, part: "Stored") -> None:
        self.header[name] = part.header
        self.arrays.update({f"{name}/{key}": array for key, array in part.arrays.items()})

    def part(self, name: str) -> "Stored":
        prefix = f"{name}/"
        arrays = self.arrays.items()
        inside = {key.removeprefix(prefix): a for key, a in arrays if key.startswith(prefix)}
        return Stored(self.header[name], inside)

    def file_size(self) -> int:
        """Return a little more than the bytes that this takes in a file."""
        members = sum(array.nbytes + 512 for array in self.arrays.values())
        return members + len(json.dumps(self.header)) + 2048

    def number(self, name: str, low: float = 0, high: float = 1e250) -> float:
        value = self.header[name]
        expect(type(value) in (int, float) and low <= value <= high, name)
        return float(value)

    def numbers(self, name: str, size: int, low: float, high: float) -> tuple[float, ...]:
        values = self.header[name]
        expect(len(values) == size and all(low <= value <= high for value in values), name)
        return tuple(map(float, values))

    def whole(self, name: str, low: int = 0, high: int = 2**62) -> int:
        value = self.header[name]
        expect(type(value) is int and low <= value <= high, name)
        return int(value)

    def flag(self, name: str) -> bool:
        expect(isinstance(self.header[name], bool), name)
        return bool(self.header[name])

    def array(
        self, name: str, kinds: str, *shape: int | None, low: float = -1e300, high: float = 1e300
    ) -> NDArray[Any]:
        """Return a read-only array, checked for its dtype kind, shape and range (so no NaN).

        `None` in the shape allows any length.
        """
        array = self.arrays[name]
        expect(array.dtype.kind in kinds and array.ndim == len(shape), f"type of {name}")
        sizes = zip(shape, array.shape, strict=True)
        expect(all(wanted in (None, size) for wanted, size in sizes), f"shape of {name}")
        if array.size:
            expect(low <= array.min().item() and array.max().item() <= high, f"values of {name}")
        return array


def narrowed(counts: NDArray[Any]) -> NDArray[Any]:
    """Return non-negative numbers in the smallest type that holds them exactly."""
    largest = counts.max(initial=0)
    if largest >= 2**53:
        return counts
    for kind in np.min_scalar_type(int(largest)), np.float32:
        narrow = counts.astype(kind, copy=False)
        if counts.dtype.kind != "f" or (narrow == counts).all():
            return narrow
    return counts


def is_model(path: PathLike) -> bool:
    """Tell whether a file starts as a model does; the rest may be damaged, or of a newer format."""
    if is_stream(path) or not os.path.exists(path):
        return False
    with open(path, "rb") as stream:
        return stream.read(_SIGNATURE.stop)[_SIGNATURE] == _HEADER.encode()


def check_model_target(path: PathLike) -> None:
    """Refuse to write a model over anything but a model or an empty file."""
    if os.path.isfile(path) and os.path.getsize(path) and not is_model(path):
        raise FileExistsError(
            f"{os.fspath(path)} is not a textnb model, and would be lost; "
            "choose another name, or delete it first"
        )


def check_results_target(path: PathLike) -> None:
    """Refuse to write answers or a report over a model."""
    if is_model(path):
        raise FileExistsError(
            f"{os.fspath(path)} is a textnb model, and would be lost; choose another name"
        )


def replacing_model(
    path: PathLike, before_rename: Callable[[], object] = lambda: None
) -> AbstractContextManager[BinaryIO]:
    """Open a path to `dump` a model into, as `replacing` does."""
    check_model_target(path)
    # A model reveals words of its training text, so a new file is private.
    return replacing(path, 0o600, before_rename)


def write(file: File, stored: Stored) -> None:
    if isinstance(file, str | os.PathLike):
        with replacing_model(file) as stream:
            dump(stream, stored)
        return
    # A zip is written out of order, which a pipe, an upload or a gzip file would not allow.
    dump(buffer := io.BytesIO(), stored)
    _call(file, "write", buffer.getvalue())


def _call(file: BinaryIO, method: str, *arguments: bytes) -> Any:
    """Read or write a file object, with a remedy if it is of the wrong kind or mode."""
    remedy = f'open it with "{method[0]}b", or use io.BytesIO'
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"expected a path or a binary file, not {type(file).__name__}; {remedy}")
    try:
        return getattr(file, method)(*arguments)
    except io.UnsupportedOperation as error:
        raise ValueError(f"cannot {method} the file object in its mode; {remedy}") from error


def dump(stream: BinaryIO, stored: Stored) -> None:
    header = {"format": FORMAT_VERSION, "arrays": list(stored.arrays), "model": stored.header}
    with zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo carries a fixed date, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, allow_nan=False))
        for name, array in stored.arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)


@contextmanager
def opened(file: File) -> Iterator[tuple[int, Stored]]:
    """Yield a file's format and content. Whatever goes wrong with it is called damage."""
    if isinstance(file, str | os.PathLike):
        path, remedy = os.fspath(file), "name a file written by `textnb train` or save()"
        stream: BinaryIO = open(file, "rb")  # noqa: SIM115
    else:
        path, remedy = "the file object", "seek to where save() began to write"
        stream = io.BytesIO(_call(file, "read"))
    with stream:
        if stream.read(_SIGNATURE.stop)[_SIGNATURE] != _HEADER.encode():
            raise ModelFileError(f"{path} is not a textnb model, or its start is damaged; {remedy}")
        try:
            with zipfile.ZipFile(stream) as archive:
                members = archive.infolist()
                # Together these bound the memory used by the size of the file.
                expect(all(m.compress_type == zipfile.ZIP_STORED for m in members), "compression")
                claimed = sum(max(m.file_size, m.compress_size) for m in members)
                expect(claimed <= stream.seek(0, os.SEEK_END), "sizes")
                header = json.loads(archive.read(_HEADER))
                _check_version(header, path)
                names = dict.fromkeys(header["arrays"])
                arrays = {name: _read_array(archive, f"{name}.npy") for name in names}
            yield header["format"], Stored(header["model"], arrays)
        except (ModelFileError, MemoryError):
            raise
        except Exception as error:
            raise ModelFileError(
                f"{path} is damaged or cut short ({error}); "
                "restore it from a copy, or train the model again"
            ) from error


def _check_version(header: Mapping[str, Any], path: str) -> None:
    if header["format"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has model format {header['format']}, newer than the format "
            f"{FORMAT_VERSION} that this textnb reads; upgrade textnb to open it"
        )
    expect(header["format"] in range(1, FORMAT_VERSION + 1), "format version")


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    # numpy.load would allocate whatever size the member claims, before seeing its bytes.
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, column_major, dtype = np.lib.format.read_array_header_1_0(member)
        size = archive.getinfo(name).file_size - member.tell()
        expect(dtype.kind in "buif" and not column_major, f"type of {name}")
        expect(math.prod(shape) * dtype.itemsize == size, f"size of {name}")
        # Reading to the end makes zipfile verify the checksum. In one piece it would copy twice.
        data = np.empty(size, np.uint8)
        for start in range(0, size, _READ_BYTES):
            data[start : start + _READ_BYTES] = np.frombuffer(member.read(_READ_BYTES), np.uint8)
        data.flags.writeable = False
        return data.view(dtype).reshape(shape)
