"""One part of a job as one file: gzipped JSON Lines, or safetensors if its records hold arrays.

Each file starts with a stamp. It names the job and the part, so that parts cannot be mixed even by
copying them, and from version 2 on it has digests of the part's input rows and of its own content.
"""

import gzip
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from rather.core.errors import RatherError, first_line
from rather.core.formats import NewerFormat, replacing

Record: TypeAlias = dict[str, Any]
Stamp: TypeAlias = dict[str, str]

VERSION = 2
LINES, ARRAYS = ".jsonl.gz", ".safetensors"
REDO = "Repeat the command that wrote the folder, to do that part again."
_FAULTS = (EOFError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


class DamagedPart(RatherError):
    """A file that is not as it was written."""


def write(stem: Path, stamp: Stamp, records: Sequence[Record]) -> None:
    """The file is there whole, or not at all."""
    arrays = {
        f"{name} {n}": np.ascontiguousarray(value)
        for n, record in enumerate(records)
        for name, value in record.items()
        if isinstance(value, np.ndarray)
    }
    plain = [{k: v for k, v in row.items() if not isinstance(v, np.ndarray)} for row in records]
    text = json.dumps(plain) if arrays else "".join(json.dumps(record) + "\n" for record in plain)
    body = text.encode()
    stamp = {"format": "rather.part", "version": str(VERSION), **stamp}
    stamp["content"] = _digest(stamp, body, arrays)
    if arrays:
        data = safetensors.numpy.save({**arrays, "records": np.frombuffer(body, np.uint8)}, stamp)
    else:
        data = gzip.compress(f"{json.dumps(stamp)}\n".encode() + body, compresslevel=1, mtime=0)
    with replacing(stem.with_suffix(ARRAYS if arrays else LINES)) as scratch:
        scratch.write_bytes(data)


def read(stem: Path, size: int) -> tuple[Stamp, list[Record]]:
    """The stamp and the `size` records of a part."""
    path = stem.with_suffix(ARRAYS if stem.with_suffix(ARRAYS).exists() else LINES)
    try:
        stamp, body, arrays = _contents(path)
        if (version := int(stamp["version"])) > VERSION:
            raise NewerFormat(f"{path} is from a newer rather. Upgrade rather.")
        if version > 1 and stamp["content"] != _digest(stamp, body, arrays):
            raise ValueError("its checksum differs")
        lines = path.suffix != ARRAYS
        records = list(map(json.loads, body.splitlines())) if lines else json.loads(body)
        if len(records) != size:
            raise ValueError(f"it has {len(records)} rows, not {size}")
        for key, array in arrays.items():
            name, _, n = key.rpartition(" ")
            records[int(n)][name] = array
    except (*_FAULTS, gzip.BadGzipFile, zlib.error, safetensors.SafetensorError) as error:
        raise DamagedPart(f"{path} is damaged ({first_line(error)}). {REDO}") from None
    except OSError as error:
        raise RatherError(f"Cannot read {path}: {error.strerror or error}.") from None
    return stamp, records


def _contents(path: Path) -> tuple[Stamp, bytes, dict[str, NDArray[Any]]]:
    if path.suffix != ARRAYS:
        head, _, body = gzip.decompress(path.read_bytes()).partition(b"\n")
        return json.loads(head), body, {}
    with safetensors.safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return file.metadata(), arrays.pop("records").tobytes(), arrays


def _digest(stamp: Stamp, body: bytes, arrays: Mapping[str, NDArray[Any]]) -> str:
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    head = json.dumps([stamp | {"content": ""}, layout], sort_keys=True)
    digest = hashlib.sha256(head.encode() + body)
    for name in sorted(arrays):
        digest.update(arrays[name].data)
    return digest.hexdigest()
