"""Opening a file: its compression, its encoding and its lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO

import chardet

from pairwright.core.errors import InputError
from pairwright.tables.table import MAX_ROW_CHARACTERS, too_long

_ALWAYS_UNPACKED = 64_000_000
_MOST_TIMES_LARGER = 100  # Real tables shrink 3 to 30 times.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "gb18030", "big5", "cp1252")


def extension(path: Path) -> str:
    """The extension that names the format, without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        if packed := path.suffix.lower() == ".gz":
            _check_gzip(path, path.stat().st_size, path.stat().st_mtime_ns)
        with gzip.open(path) if packed else path.open("rb") as stream:
            yield stream  # type: ignore[misc]
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    except MemoryError:
        raise InputError(f"Cannot read {path}: it does not fit in memory.") from None


@lru_cache(maxsize=16)
def _check_gzip(path: Path, *_version: int) -> None:
    with path.open("rb") as packed, gzip.open(packed) as stream:
        while stream.read(2**20):
            check_unpacked_size(str(path), stream.tell(), packed.tell())


def check_unpacked_size(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, _MOST_TIMES_LARGER * packed):
        raise InputError(
            f"{name} unpacks to more than {_ALWAYS_UNPACKED // 10**6} MB and more than {_MOST_TIMES_LARGER} "
            "times its size. If that is intended, save the data in a file that is not compressed."
        )


def guess_encoding(path: Path) -> str:
    with open_bytes(path) as stream:
        # ASCII lines read the same in every candidate, however many come first.
        pieces = iter(lambda: stream.read(2**20) + stream.readline(4 * MAX_ROW_CHARACTERS), b"")
        lines = (line for piece in pieces if not piece.isascii() for line in io.BytesIO(piece))
        telling = b"".join(islice((line for line in lines if not line.isascii()), 200))
    return chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    with open_bytes(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, newline="")
        except LookupError:
            raise InputError(f"--encoding {encoding} is not a known encoding.") from None
        try:
            yield text
        except UnicodeError as error:
            raise InputError(f"{path} is not {encoding} text. Name its encoding with --encoding.") from error


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    with open_text(path, encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise too_long(str(path), number)
            yield line.removeprefix("\ufeff") if number == 1 else line
