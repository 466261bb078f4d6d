"""Text files, as people save them."""

import csv
import gzip
import io
import json
import random
import sys
import tracemalloc

import pytest

from rather import RatherError
from rather.tables import read_table
from rather.tables.rows import MAX_CELL, MAX_COLUMNS, MAX_DEPTH, MAX_ROW

ROWS = [
    {"id": "007", "text": 'José said "no", twice', "label": "NA"},
    {"id": "008", "text": "null", "label": "a;b"},
    {"id": "009", "text": "It’s €5\nfor two", "label": "1.0"},
]


def written(rows=ROWS, **dialect):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


CSV = written()
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def cells(table):
    return [{column: row.text(column) for column in table.columns} for row in table]


def summary(table):
    return [(row.line, "bad" if row.problem else row.text("text")) for row in table]


SAVED = {
    "clean.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16-unmarked.csv": CSV.encode("utf-16-be"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "mac.CSV": CSV.replace("\n", "\r"),
    "semicolons.csv": written(delimiter=";"),
    "sep.csv": "sep=;\n" + written(delimiter=";"),
    "quoted.csv": written(quoting=csv.QUOTE_ALL),
    "title.csv": "Review,,\n,,\n" + CSV,
    "export.csv": "Source,shop,web\n# made today\n" + CSV + ",,\n  \n",
    "spaces.csv": CSV.replace("id,text,label", " id ,text ,label"),
    "trailing.csv": written([row | {"": ""} for row in ROWS]),
    "tabs.tsv": written(delimiter="\t"),
    "excel-unicode.txt": written(delimiter="\t").encode("utf-16"),
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "lines.jsonl": JSONL,
    "lines.json": JSONL,
    "unnamed": JSONL,
    "zipped.jsonl.gz": gzip.compress(JSONL.encode("utf-16")),
    "list.json": json.dumps(ROWS),
    "list.jsonl": json.dumps(ROWS, indent=2),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "columns.json": json.dumps({key: [row[key] for row in ROWS] for key in ROWS[0]}),
    "pandas.json": json.dumps({k: dict(enumerate(row[k] for row in ROWS)) for k in ROWS[0]}),
    "split.json": json.dumps({"columns": [*ROWS[0]], "data": [[*r.values()] for r in ROWS]}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_reads_the_same(read, name):
    table = read(SAVED[name], name)
    assert cells(table) == ROWS == cells(table)
    assert (len(table), table.bad) == (3, 0)


@pytest.mark.parametrize("name", ["clean.csv", "tabs.tsv", "zipped.jsonl.gz", "list.json"])
def test_standard_input_can_be_read_twice_at_once(monkeypatch, name):
    data = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    table = read_table("-")
    assert [(a.cells, b.cells) for a, b in zip(table, table, strict=True)] == [(r, r) for r in ROWS]


@pytest.mark.parametrize(
    ("name", "said"),
    [("windows.csv", "Windows-1252"), ("title.csv", "line 3"), ("semicolons.csv", "semicolons")],
)
def test_guesses_are_noted(read, name, said):
    assert read(CSV).notes == ()
    assert said in " ".join(read(SAVED[name], name).notes)


@pytest.mark.parametrize("separator", ",;\t")
def test_whatever_a_csv_writer_writes_comes_back(read, separator):
    pick = random.Random(0)
    for _ in range(150):
        rows = [
            {
                key: "".join(pick.choices('ab é",;\t\n', k=pick.randint(0, 6))) + "x"
                for key in ("text", "label")
            }
            for _ in range(pick.randint(1, 8))
        ]
        table = read(written(rows, delimiter=separator))
        # Some TSV files are valid with and without quoting; those must say which was chosen.
        unquoted = separator == "\t" and "kept as text" in " ".join(table.notes)
        assert cells(table) == rows or unquoted


def test_whatever_a_json_writer_writes_comes_back_with_its_line(read):
    pick = random.Random(0)
    rows = [
        {"text": "".join(pick.choices('a"\\,]}{[\n', k=pick.randint(1, 300)))} for _ in "." * 3000
    ]
    table = read(json.dumps(rows, indent=1), "a.json")
    assert [(row.line, row.cells) for row in table] == [(2 + 3 * i, r) for i, r in enumerate(rows)]


def test_bad_rows_keep_their_line_and_the_read_goes_on(read):
    table = read('text,label\n"two\nlines",0\n\na, b,1\nshort\ntext,label\nlast,1\n')
    assert summary(table) == [(2, "two\nlines"), (5, "bad"), (6, "bad"), (7, "bad"), (8, "last")]
    assert (len(table), table.bad) == (5, 3)


def test_an_unquoted_comma_cannot_hide_behind_an_empty_label(read):
    assert summary(read("text,label\na,1\nb, c,\nd,0\n")) == [(2, "a"), (3, "bad"), (4, "d")]


@pytest.mark.parametrize("last", ["c", '"c"'])
def test_an_unclosed_quote_costs_one_row(read, last):
    table = read(f'text,label\n"a,0\nb,1\n{last},0\n')
    assert summary(table) == [(2, "bad"), (3, "b"), (4, "c")]


def test_two_stray_quotes_that_make_valid_csv_are_pointed_out(read):
    assert "line 2" in read('text,label\n"a,0\nb,1\nhe is 6",0\n').notes[0]
    assert read('text,label\n"Hi, you\nthere",0\n').notes == ()


@pytest.mark.parametrize(
    "texts", [['"Open', "b", 'shut"'], ['"Hi" he said', '"Whole"', 'a 5" nail']]
)
def test_bare_quotes_in_a_tsv_are_text(read, texts):
    table = read("text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts), "a.tsv")
    assert [row.text("text") for row in table] == texts


def test_one_column_keeps_its_commas(read):
    assert summary(read('text\nWell, yes\n"No, never"\n')) == [(2, "Well, yes"), (3, "No, never")]


def test_a_label_with_a_usual_name_is_not_a_header(read):
    table = read("said,kind\nWhy?,question\nNo.,reply\n")
    assert (table.columns, len(table)) == (("said", "kind"), 2)
    assert len(read("said,kind,from\nWhy?,question,tweet\nNo.,reply,web\n", expect=["said"])) == 2


def test_unnamed_repeated_and_absent_headers(read):
    assert read(",a,a\n0,x,y\n").columns == ("column 1", "a", "a (column 3)")
    assert cells(read("x,1\n", header=False)) == [{"column 1": "x", "column 2": "1"}]


def test_plain_lines_are_not_split_at_commas(read):
    table = read("Well, yes\n\n[sic], no \n", "a.txt")
    assert summary(table) == [(1, "Well, yes"), (3, "[sic], no")]
    assert read("a,b\n1,2\n", "a.txt", expect=["B"]).columns == ("a", "b")


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "unnamed"])
def test_bad_json_rows(read, name):
    table = read('{"text": oops}\n{"text": "a"}\n7\n{"text": "b", "late": 1}\n{"te', name)
    assert summary(table) == [(1, "bad"), (2, "a"), (3, "bad"), (4, "b"), (5, "bad")]
    assert table.columns == ("text", "late")
    table = read('[\n{"text": oops},\n7,\n"a",\n{"text": "b"},\n]', "a.json")
    assert summary(table) == [(2, "bad"), (3, "bad"), (4, "a"), (5, "b")]


def test_one_broken_byte_spoils_one_row(read):
    table = read("text\ncafé\n".encode() + b"caf\xe9\nlast\n")
    assert summary(table) == [(2, "café"), (3, "bad"), (4, "last")]


def test_a_file_of_two_encodings_is_pointed_out(read):
    assert "garbled" in read("text\ncafé\n".encode() + b"caf\xe9\n" * 5).notes[1]


def test_a_late_accent_decides_the_encoding(read):
    assert summary(read(b"text\n" + b"plain\n" * 20_000 + b"caf\xe9"))[-1][1] == "café"


def test_another_script_needs_its_encoding(read):
    data = "text\nПривет всем\n".encode("cp1251")
    with pytest.raises(RatherError, match="`encoding`"):
        read(data)
    assert summary(read(data, encoding="cp1251")) == [(2, "Привет всем")]


def test_limits_on_a_row(read):
    def nested(depth):
        return '{"text": "deep", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    texts = [json.dumps({"text": "x" * size}) for size in (MAX_CELL, MAX_CELL + 1, MAX_ROW)]
    lines = [*texts, nested(MAX_DEPTH), nested(MAX_DEPTH + 1), nested(20_000), '"end"']
    for content, name in [("\n".join(lines), "a.jsonl"), (f"[{','.join(lines)}]", "a.json")]:
        problems = [row.problem for row in read(content, name)]
        assert [at for at, problem in enumerate(problems) if not problem] == [0, 3, 6]
        assert "1,000,000" in problems[1] and "64 levels" in problems[4]
        assert problems[5] == problems[4]


def test_a_large_quoted_cell_leaves_the_csv_module_as_it_was(read):
    before = csv.field_size_limit()
    assert read(f'text,label\n"{"x" * MAX_CELL}",1\n').bad == 0
    assert csv.field_size_limit() == before


REFUSED = {
    "empty.csv": ("", "no rows"),
    "header.csv": ("text,label\n", "only a header"),
    "wide.csv": ("a," * MAX_COLUMNS + "a\n" + "1," * MAX_COLUMNS + "1", "10,000 columns"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-12], "damaged"),
    "cut.json": ('[{"text": "a"},\n{"text": "b', "line 2"),
    "open.json": ('[{"text": "a"}', "never closed"),
    "deep.json": ("[" * 1_000_000, "64 levels"),
    "deeper.json": ('{"a":' * 100_000, "64 levels"),
    "two.json": (json.dumps({"train": ROWS, "test": ROWS}), "several lists"),
    "prose.jsonl": ("Dear reader\n", "Line 1"),
    "old.xls": (b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as xlsx"),
    "noise.csv": (bytes(range(256)) * 4, "not text"),
    "fake.xlsx": ("text\na\n", "not a readable xlsx"),
    "fake.parquet": ("text\na\n", "not readable Parquet"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(read, name):
    with pytest.raises(RatherError, match=REFUSED[name][1]):
        read(REFUSED[name][0], name)


def test_wrong_paths_and_options(read, tmp_path):
    for path, said in [(tmp_path / "absent.csv", "Check the path"), (tmp_path, "Cannot read")]:
        with pytest.raises(RatherError, match=said):
            read_table(path)
    for option in ("encoding", "format", "sheet"):
        with pytest.raises(RatherError, match=option):
            read(CSV, **{option: "nonsense"})


def test_the_fingerprint_follows_content_and_options(read):
    first = read(CSV).fingerprint
    assert read(SAVED["utf16.csv"], "moved.csv").fingerprint == first
    assert read(CSV.replace("null", "nul")).fingerprint != first
    assert read(CSV, header=False).fingerprint != first


def test_a_file_that_changes_while_open_is_refused(read, tmp_path):
    table = read(CSV)
    (tmp_path / "a.csv").write_text("text\nother\n")
    with pytest.raises(RatherError, match="changed"):
        list(table)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(tmp_path, name):
    def peak(count):
        rows = [{"text": f"{n} " + "word " * 40, "label": "1"} for n in range(count)]
        forms = {"a.csv": written(rows), "a.jsonl": "\n".join(map(json.dumps, rows))}
        (tmp_path / name).write_text(forms.get(name) or json.dumps(rows, indent=0))
        tracemalloc.start()
        try:
            assert len(read_table(tmp_path / name)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < peak(5_000) + 100_000
