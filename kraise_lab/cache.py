"""Compile once: bytes by key on disk, and a bounded table in memory.

The disk is only ever a short cut. Whatever goes wrong with it costs a recompile, and nothing else.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import numbers
import os
import re
import struct
import tempfile
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeAlias, TypeVar

import platformdirs

from kraise_lab.errors import KraiseError
from kraise_lab.folders import why_unwritable

KeyPart: TypeAlias = "str | bytes | int | float | Sequence[KeyPart] | None"

DEFAULT_MAX_BYTES = 512 << 20
MAX_ENTRIES = 4096
"""Each store lists the folder, and 512 MiB could hold a hundred thousand small entries."""

_HEADER = b"kraise-lab cache 1\n"
_ENTRY = re.compile(r"[0-9a-f]{64}\.entry")
_UNFINISHED = re.compile(r"unfinished-\w+\.part")
_ABANDONED_AFTER_SECONDS = 3600
_NOWHERE = Path(os.devnull)
"""For a user with no home folder, as in some containers."""


@dataclass
class _Settings:
    folder: Path | None = None
    max_bytes: int = DEFAULT_MAX_BYTES


@dataclass
class Counts:
    """Look-ups on disk since this process began."""

    hits: int = 0
    misses: int = 0


_settings = _Settings()
counts = Counts()


def configure(folder: str | os.PathLike[str] | None = None, max_bytes: int | None = None) -> None:
    """Moves the cache or changes its bound, for this process. A bound of 0 stores nothing."""
    if not isinstance(folder, str | os.PathLike | None) or not isinstance(max_bytes, numbers.Real | None):
        raise KraiseError("cache.configure takes the name of a folder, and a number of bytes")
    if folder is not None:
        if "\0" in os.fspath(folder):
            raise KraiseError("the name of a folder cannot hold a null character")
        _settings.folder = Path(os.path.expanduser(folder)).absolute()
    if max_bytes is not None:
        _settings.max_bytes = max_bytes


def folder() -> Path:
    try:
        return _settings.folder or platformdirs.user_cache_path("kraise-lab", appauthor=False)
    except RuntimeError:
        return _NOWHERE


def key(*parts: KeyPart) -> str:
    """A name for whatever is made from these parts by this build of the package."""
    digest = hashlib.sha256(_HEADER + _package_fingerprint())
    for chunk in _encode(parts):
        digest.update(chunk)
    return digest.hexdigest()


def has(key: str) -> bool:
    """Whether ``load`` is likely to succeed. It counts as neither a hit nor a miss."""
    return os.path.isfile(folder() / f"{key}.entry")


def load(key: str) -> bytes | None:
    path = folder() / f"{key}.entry"
    try:
        stored = path.read_bytes()
    except OSError:
        stored = b""
    data = stored[len(_HEADER) + hashlib.sha256().digest_size :]
    if stored != _entry(key, data):
        counts.misses += 1
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Eviction goes by last use.
    counts.hits += 1
    return data


def store(key: str, data: bytes) -> None:
    entry = _entry(key, data)
    if len(entry) > _settings.max_bytes:
        return
    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, unfinished = tempfile.mkstemp(".part", "unfinished-", folder())
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(entry)
            os.replace(unfinished, folder() / f"{key}.entry")
        finally:
            Path(unfinished).unlink(missing_ok=True)
    _evict(_settings.max_bytes)


def fetch(key: str, make: Callable[[], bytes]) -> bytes:
    data = load(key)
    if data is None:
        data = make()
        store(key, data)
    return data


def usage() -> tuple[int, int]:
    """How many entries there are, and their bytes."""
    sizes = [status.st_size for _, status in _files(_ENTRY)]
    return len(sizes), sum(sizes)


def describe() -> str:
    entries, size = usage()
    held = f"{folder()}: {entries:,} entries, {size / 2**20:,.1f} of {_settings.max_bytes / 2**20:,.0f} MiB"
    why = "this user has no home folder" if folder() is _NOWHERE else why_unwritable(folder())
    return f"{held}; it cannot be written ({why}), so each process compiles afresh" if why else held


def clear() -> None:
    """Removes our entries, and no other file in the folder."""
    _evict(0)


def _entry(key: str, data: bytes) -> bytes:
    return _HEADER + hashlib.sha256(key.encode() + data).digest() + data


def _encode(part: KeyPart) -> Iterator[bytes]:
    # Each part carries its type and length, so that ("ab", "c") and ("a", "bc") differ.
    if isinstance(part, tuple | list):
        yield b"("
        for item in part:
            yield from _encode(item)
        yield b")"
        return
    if isinstance(part, bytes):
        tag, body = b"b", part
    elif isinstance(part, str):
        tag, body = b"s", part.encode("utf-8", "surrogatepass")
    elif part is None or isinstance(part, int | float):
        tag, body = b"n", repr(part).encode()
    else:
        raise TypeError(f"a {type(part).__name__} cannot be part of a cache key")
    yield tag + struct.pack("<Q", len(body))
    yield body


@functools.cache
def _package_fingerprint() -> bytes:
    """Stands for the compiler itself: a version number would miss the edits of a working copy."""
    package = Path(__file__).parent
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*")):
        if path.suffix in (".py", ".h", ".cuh", ".hpp"):
            with contextlib.suppress(OSError):
                digest.update(path.relative_to(package).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.digest()


def _files(pattern: re.Pattern[str]) -> Iterator[tuple[str, os.stat_result]]:
    with contextlib.suppress(OSError), os.scandir(folder()) as entries:
        for entry in entries:
            if pattern.fullmatch(entry.name):
                with contextlib.suppress(OSError):  # Another process may have just removed it.
                    yield entry.path, entry.stat()


def _evict(max_bytes: int) -> None:
    doomed = [
        path
        for path, status in _files(_UNFINISHED)
        if time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS
    ]
    kept = 0
    newest_first = sorted(_files(_ENTRY), key=lambda file: file[1].st_mtime_ns, reverse=True)
    for count, (path, status) in enumerate(newest_first, 1):
        kept += status.st_size
        if kept > max_bytes or count > MAX_ENTRIES:
            doomed.append(path)
    for path in doomed:
        with contextlib.suppress(OSError):
            os.unlink(path)


K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(Generic[K, V]):
    """A table that forgets its oldest entry when it is full. Reading takes no lock, as launches read it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._table: dict[K, V] = {}
        self._lock = threading.Lock()
        self.get = self._table.get

    def __setitem__(self, key: K, value: V) -> None:
        with self._lock:
            self._table[key] = value
            while len(self._table) > self._limit:
                del self._table[next(iter(self._table))]

    def __len__(self) -> int:
        return len(self._table)

    def values(self) -> list[V]:
        with self._lock:
            return list(self._table.values())

    def clear(self) -> None:
        with self._lock:
            self._table.clear()
