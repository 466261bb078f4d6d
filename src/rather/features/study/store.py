"""A study's one file: its design, the secret of each link, and the responses."""

import json
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from rather.core.errors import RatherError, first_line
from rather.core.formats import PathLike, expanded, replacing
from rather.features.study.result import Study

FILE = "study.sqlite"
VERSION = 1
_APPLICATION = int.from_bytes(b"rthr")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE design (json TEXT NOT NULL);
CREATE TABLE links (participant INTEGER PRIMARY KEY, secret TEXT NOT NULL UNIQUE);
CREATE TABLE responses (
    participant INTEGER NOT NULL REFERENCES links,
    trial INTEGER NOT NULL,
    choice INTEGER NOT NULL CHECK (choice IN (0, 1)),
    useful INTEGER CHECK (useful IN (0, 1)),
    seconds REAL,
    time TEXT NOT NULL,
    PRIMARY KEY (participant, trial)
);
"""


class Answer(NamedTuple):
    """A stored response. Participants and trials count from 1; `choice` 0 is the first word."""

    participant: int
    trial: int
    choice: int
    useful: int | None
    seconds: float | None
    time: str


class Conflict(RatherError):
    """A response to a trial that is not the participant's next."""


class Unavailable(RatherError):
    """The file cannot be read or written now."""


def _path(folder: PathLike) -> Path:
    return expanded(folder) / FILE


def check_replaceable(folder: PathLike) -> bool:
    """Whether there is a study to replace. One with responses is refused."""
    if (exists := _path(folder).exists()) and Store(folder).answers():
        raise RatherError(f"{folder} holds a study with responses. Give another `out`.")
    return exists


def create(folder: PathLike, study: Study) -> None:
    """The file appears whole or not at all. Its secrets owe nothing to the study's seed."""
    with replacing(_path(folder)) as scratch:
        scratch.touch(0o600)
        with _connected(scratch) as database:
            database.executescript(_SCHEMA)
            database.execute("INSERT INTO design VALUES (?)", [json.dumps(study.to_dict())])
            links = [(n, secrets.token_urlsafe(18)) for n in range(1, len(study.schedules) + 1)]
            database.executemany("INSERT INTO links VALUES (?, ?)", links)
        check_replaceable(folder)


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that commits on leaving. With `mode=rw`, a lost file is not made anew."""
    try:
        address = f"{path.absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, uri=True, timeout=30)) as database, database:
            # A commit returns only once it is on the disk, and so is the journal's removal.
            database.execute("PRAGMA synchronous = EXTRA")
            yield database
    except sqlite3.Error as error:
        raise Unavailable(
            f"Cannot use {path}: {first_line(error)}. Check the disk, or restore a copy."
        ) from error


class Store:
    """An open study. Threads may share it, and other processes may open the same file."""

    def __init__(self, folder: PathLike) -> None:
        self._path = _path(folder).absolute()
        # SQLite's own waiting is by polling, which is slow and unfair among many threads.
        self._lock = threading.Lock()
        if not self._path.is_file():
            raise RatherError(f"{folder} has no {FILE}. Give a folder from `rather study create`.")
        with self._open() as database:
            kind, version = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version")
            )
            if kind != _APPLICATION:
                raise RatherError(f"{self._path} was not made by `rather study create`.")
            if version > VERSION:
                raise RatherError(f"{self._path} is from a newer rather. Upgrade rather.")
            (design,) = database.execute("SELECT json FROM design").fetchone()
            links = database.execute("SELECT secret, participant FROM links ORDER BY participant")
            self.participants: dict[str, int] = dict(links)
        self.study = Study.from_dict(json.loads(design), str(self._path))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with self._lock, _connected(self._path) as database:
            yield database

    def answered(self, participant: int) -> int:
        with self._open() as database:
            return _answered(database, participant)

    def answers(self) -> list[Answer]:
        with self._open() as database:
            rows = database.execute("SELECT * FROM responses ORDER BY participant, trial")
            return [Answer(*row) for row in rows]

    def record(
        self, participant: int, trial: int, choice: int, useful: bool | None, seconds: float | None
    ) -> None:
        """Store a response for good. The same one again is a retry, and changes nothing."""
        schedule = self.study.schedules[participant - 1]
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            if database.execute("SELECT secret FROM links").fetchone()[0] not in self.participants:
                raise Unavailable("This study was replaced. Restart the server for the new links.")
            done = _answered(database, participant)
            if not 1 <= trial <= min(done + 1, len(schedule)):
                raise Conflict("That is not the next question. Reload the page.")
            if trial <= done:
                query = "SELECT choice, useful FROM responses WHERE participant = ? AND trial = ?"
                if database.execute(query, (participant, trial)).fetchone() != (choice, useful):
                    raise Conflict("That question has an answer already, and the first one counts.")
                return
            if (useful is None) != (self.study.explanation(schedule[trial - 1]) is None):
                raise RatherError("Give `useful` if there was an explanation, and only then.")
            now = datetime.now(UTC).isoformat(timespec="seconds")
            answer = Answer(participant, trial, choice, useful, seconds, now)
            database.execute("INSERT INTO responses VALUES (?, ?, ?, ?, ?, ?)", answer)


def _answered(database: sqlite3.Connection, participant: int) -> int:
    # Not a count, so that a row deleted by hand does not bring its item back.
    query = "SELECT coalesce(max(trial), 0) FROM responses WHERE participant = ?"
    return int(database.execute(query, [participant]).fetchone()[0])
