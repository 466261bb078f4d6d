"""From a path or a stream to bytes that can be read again, and to their characters and lines."""

import codecs
import gzip
import io
import json
import os
import re
import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from rather.core.errors import RatherError, first_line
from rather.tables.rows import MAX_ROW, listed

BROKEN = re.compile("[\ud800-\udfff]")
_CHUNK = 1 << 16


class Spool:
    """A temporary file without a name, so that even a killed process leaves nothing behind."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)

    def open(self) -> IO[bytes]:
        return io.BufferedReader(_SpoolReader(self), _CHUNK)


class _SpoolReader(io.RawIOBase):
    """Keeps its own place, so that several loops can read one spool at once."""

    def __init__(self, spool: Spool) -> None:
        self.spool, self.place = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self.spool.lock:
            self.spool.file.seek(self.place)
            self.place = self.spool.file.seek(offset, whence)
        return self.place

    def readinto(self, buffer: Any) -> int:
        with self.spool.lock:
            self.spool.file.seek(self.place)
            data = self.spool.file.read(len(buffer))
        buffer[: len(data)] = data
        self.place += len(data)
        return len(data)


class BinaryFile:
    """The bytes of a path or a stream, unzipped if need be."""

    def __init__(self, origin: Path | IO[bytes], name: str) -> None:
        self.name = name
        self._zipped = False
        self._origin: Path | Spool
        with reading(name):
            if not isinstance(origin, Path):
                self._origin = _spooled(origin)
            elif origin.is_file():
                self._origin = origin
            else:
                with origin.open("rb") as pipe:
                    self._origin = _spooled(pipe)
            self._stamp = self._now()
        self._zipped = self.head(2) == b"\x1f\x8b"

    def _now(self) -> tuple[int, int] | None:
        if isinstance(self._origin, Spool):
            return None
        status = self._origin.stat()
        return status.st_size, status.st_mtime_ns

    def check_unchanged(self) -> None:
        with reading(self.name):
            if self._now() != self._stamp:
                raise RatherError(f"{self.name} changed while it was being read. Start again.")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        self.check_unchanged()
        origin = self._origin
        with (
            reading(self.name),
            origin.open() if isinstance(origin, Spool) else origin.open("rb") as raw,
        ):
            yield cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if self._zipped else raw
        self.check_unchanged()

    @property
    def size(self) -> int:
        """In bytes, as it is stored."""
        origin = self._origin
        return (
            os.fstat(origin.file.fileno()) if isinstance(origin, Spool) else origin.stat()
        ).st_size

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)


def _spooled(stream: IO[bytes]) -> Spool:
    spool = Spool()
    shutil.copyfileobj(stream, spool.file)
    spool.file.flush()
    return spool


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise RatherError(f"{name} is damaged ({first_line(error)}). Copy it again.") from None
    except OSError as error:
        fix = " Check the path." if isinstance(error, FileNotFoundError) else ""
        if isinstance(error, IsADirectoryError):
            fix = " Name a file in it."
        reason = error.strerror or first_line(error)
        raise RatherError(f"Cannot read {name}: {reason}.{fix}") from None


# Undecodable bytes become a lone surrogate, which spoils their own row and no other.
codecs.register_error("rather", lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))


class TextFile:
    """A file's characters. Every kind of line end is read as "\\n"."""

    def __init__(self, file: BinaryFile, encoding: str | None = None) -> None:
        self.file, self.name = file, file.name
        self.notes: list[str] = []
        self.encoding = encoding or self._detect()
        try:
            with self.open() as stream:
                stream.read(1)
        except (LookupError, UnicodeError):
            raise RatherError(
                f"Cannot read {self.name} as {encoding!r}. Set `encoding` to one such as "
                "utf-8, utf-16-le or cp1251."
            ) from None

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        encoding = "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
        with self.file.open() as raw, io.TextIOWrapper(raw, encoding, "rather") as stream:
            yield stream

    def lines(self) -> Iterator[tuple[int, str | None]]:
        """Numbered lines without their ends. None stands for one that is too long to hold."""
        with self.open() as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_ROW + 1), ""), 1):
                if len(line) <= MAX_ROW or line.endswith("\n"):
                    # Files that were joined end to end have a byte-order mark at each seam.
                    yield number, line.removesuffix("\n").removeprefix("\ufeff")
                    continue
                while line and not line.endswith("\n"):
                    line = stream.readline(_CHUNK)
                yield number, None

    def _detect(self) -> str:
        head = self.file.head(4096)
        if (marked := json.detect_encoding(head)) in ("utf-8-sig", "utf-16", "utf-32"):
            return marked  # by its byte-order mark
        if head.count(0) > max(len(head) / 20, 2):
            return self._choose(head, ["utf_16_le", "utf_16_be"], "UTF-16")
        valid, broken, sample = self._as_utf8()
        # A few broken bytes are bad rows. A detector would rule UTF-8 out, and garble every accent.
        if broken <= 2 * valid:
            return "utf-8"
        encoding = self._choose(sample, ["cp1252"], "Windows-1252")
        if valid:
            self.notes.append("Parts of the file look like UTF-8, so some accents may be garbled.")
        return encoding

    def _as_utf8(self) -> tuple[int, int, bytes]:
        """How many characters past ASCII are valid, how many are broken, and a stretch of those."""
        valid, broken, sample = 0, 0, b""
        with self.file.open() as raw, io.TextIOWrapper(raw, "utf-8", "surrogateescape") as stream:
            while text := stream.read(_CHUNK):  # the first accent may be on the last line
                if not text.isascii():
                    faults = len(BROKEN.findall(text))
                    valid += len(text) - len(text.encode("ascii", "ignore")) - faults
                    broken += faults
                    if faults and not sample:
                        sample = text.encode(errors="surrogateescape")
        return valid, broken, sample

    def _choose(self, sample: bytes, encodings: list[str], name: str) -> str:
        from charset_normalizer import from_bytes  # slow to import

        best = from_bytes(sample, cp_isolation=encodings, preemptive_behaviour=False).best()
        if best is None:
            raise RatherError(
                f"{self.name} is not text in UTF-8, and does not look like {name}. Save it as "
                "UTF-8, or set `encoding` (such as cp1252, cp1251, gbk or shift_jis)."
            )
        # No detector can tell short files apart, so show the user what came out.
        words = re.findall(r"[^\s,;]{0,20}[^\0-\x7f][^\s,;]{0,20}", str(best))[:3]
        shown = f", which gives {listed(words)}" if words else ""
        self.notes.append(f"Not UTF-8, so read as {name}{shown}. If wrong, set `encoding`.")
        return best.encoding
