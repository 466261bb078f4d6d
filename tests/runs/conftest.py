import csv
import random

import pytest

from tests import tiny


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("classifier"), "bert", "classifier")


@pytest.fixture
def table(tmp_path):
    """Writes a CSV file of seeded texts. Every 25th row is bad, because it has none."""

    def write(count):
        words = random.Random(0)
        with (path := tmp_path / "data.csv").open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["id", "text"])
            for n in range(count):
                text = " ".join(words.choices(tiny.WORDS, k=words.randint(2, 9)))
                rows.writerow([f"r{n}", "" if n % 25 == 24 else text])
        return path

    return write


@pytest.fixture
def parts_of():
    """The bytes of each file in a job's parts folder, hidden ones included."""
    return lambda folder: {file.name: file.read_bytes() for file in (folder / "parts").iterdir()}
