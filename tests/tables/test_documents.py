"""Documents as people keep them, for citing and for ranking."""

import json
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import rather
from rather import RatherError
from rather.citing.documents import Documents
from rather.core.collection import names_of
from rather.tables import read_table
from rather.tables.documents import documents_in_cell, read_documents
from tests import tiny

TEMPLATE = "{documents}\n{question}"
PAGE = {"page_content": "It's one.", "metadata": {"source": "a.pdf", "page": 3}}
SAVED = {
    "faq.csv": ("question,answer\nWho?,Ana.\n", ["question: Who?\nanswer: Ana."]),
    "mixed.jsonl": ('{"text": "a"}\n{"content": "b"}\n{"summary": "c"}', ["a", "b", "c"]),
    "mixed.csv": ("Text,Content,year\na,,1\n,b,2\n", ["a", "b"]),
    "tags.json": ('{"title": "T", "text": "a", "tags": [{"text": "x"}, {"text": "y"}]}', ["a"]),
    "asked.json": (
        '{"answer": "b", "question": "a", "tags": [{"n": 1}]}',
        ["question: a\nanswer: b"],
    ),
    "frame.csv": (""",0,1\n0,"('id', None)","('page_content', 'a')"\n""", ["a"]),
    "words.json": ('{"content": "a", "tags": ["x", "y"]}', ["a"]),
    "wrapped.json": ('{"query": "q", "title": "T", "hits": [{"text": "a"}, {"body": "b"}]}', "ab"),
    "hotpot.json": ('[["T", ["One.", " Two."]], ["U", ["Three."]]]', ["One. Two.", "Three."]),
    "pages.jsonl": (json.dumps(PAGE), ["It's one."]),
    "dumped.json": (json.dumps([{"lc": 1, "id": ["Document"], "kwargs": PAGE}]), ["It's one."]),
    "lists.csv": ("passages\n['a' 'b']\n", ["a", "b"]),
    "code.csv": ('text\n"{""a"": 1}"\n"[1, 2]"\n', ['{"a": 1}', "[1, 2]"]),
}


@pytest.mark.parametrize("name", SAVED)
def test_no_text_of_a_table_is_lost(name, tmp_path):
    (tmp_path / name).write_text(SAVED[name][0])
    for given in (tmp_path / name, tmp_path / name if name == "frame.csv" else tmp_path):
        assert [d.text for d in read_documents(given).documents] == list(SAVED[name][1])


def test_langchain_documents_as_objects_and_in_cells():
    page = SimpleNamespace(**PAGE)
    (row,) = read_table(pd.DataFrame({"documents": [[page]]}))
    cells = [
        row.cells["documents"],
        "[Document(metadata={'source': 'a.pdf', 'page': 3}, page_content=\"It's one.\")]",
        "page_content='It's one.' metadata={'source': 'a.pdf', 'page': 3}",
    ]
    lists = [read_documents(given).documents for given in ([page], [(page, 0.5)], page)]
    for documents in (*lists, *map(documents_in_cell, cells)):
        assert (names_of(documents), documents[0].text) == (["a.pdf, page 3"], "It's one.")


@pytest.fixture
def folder(tmp_path):
    files = {
        "index.md": b"The dog is here.",
        "guide/index.md": b"A cat, a cat.",
        "cat.txt": b"A cat.",
        "mkdocs.yml": b"site_name: cat",
        "package.json": b'{"name": "cat", "version": "1"}',
        "logo.png": b"\x89PNG\r\n\x1a\n\0\0",
        "notes.docx": b"PK\x03\x04",
    }
    for name, content in files.items():
        (path := tmp_path / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "docs"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    home = tmp_path_factory.mktemp("models")
    ranker = tiny.save(home / "ranker", "bert", "classifier", labels=["LABEL_0"])
    return SimpleNamespace(lm=tiny.save(home / "lm", "gpt2", "causal-lm"), ranker=ranker)


def test_python_cites_a_folder_as_the_command_does(cli, models, folder):
    asked = "--answer", "yes", "--template", TEMPLATE, "--json"
    printed = json.loads(cli("cite", models.lm, "Is it", folder, *asked).out)
    lm = rather.load(models.lm)
    for given in (folder, str(folder), [folder]):
        assert (c := lm.cite("Is it", given, "yes", template=TEMPLATE)).to_dict() == printed
    assert [s.name for s in c.segments] == ["cat.txt", "guide/index.md", "index.md"]
    assert "'logo.png', 'mkdocs.yml', 'notes.docx', 'package.json'" in c.warnings[0]


def test_a_text_is_never_opened_as_a_path(folder):
    name = str(folder / "cat.txt")
    assert [d.text for d in read_documents([name, "Other."]).documents] == [name, "Other."]
    with pytest.raises(RatherError, match="names of files"):
        read_documents([name])
    with pytest.raises(RatherError, match=r"no documents\. Skipped .*'notes.docx'"):
        read_documents(folder / "notes.docx")


def test_documents_with_one_title_have_two_names():
    documents = Documents("Why?", [{"title": "T", "text": text} for text in "ab"], "sentence")
    assert [s.name for s in documents.segments] == ["T (1)", "T (2)"]
    assert documents.text({0, 1}) == "T\na\n\nT\nb"


SENTENCES = [
    "The Lisbon-based firm (founded by Dr. Ana Ruiz in 1999) opened a well-known shop near Oslo "
    "Central Station, where 40 people now work.",
    "Its owners told President Berg that sales rose 12 percent last year.",
    "Nobody at Norway Post expected such a long-lasting and far-reaching change.",
]


@pytest.mark.parametrize("end", ["\n", " \r\n"])
def test_no_sentence_ends_at_a_wrap(end):
    others = ["Results", "Costs", "- milk and", "- eggs", "a) first", "b) second"]
    for width in range(40, 100):
        text = end.join([*others[:2], *textwrap.wrap(" ".join(SENTENCES), width), *others[2:]])
        units = [u.text.replace("-" + end, "-") for u in Documents("Q", [text], "sentence").units]
        assert [" ".join(u.split()) for u in units] == [*others[:2], *SENTENCES, *others[2:]]


def test_a_hyphen_carries_a_word_over_a_blank_line():
    text = "It holds an iden-\n\ntifier.\n\nNo more."
    for unit in ("sentence", "paragraph"):
        assert len(Documents("Q", [text], unit).units) == 2


def test_a_ranker_ranks_a_folder(folder):
    ranker = rather.wrap(lambda pairs: [t.count("cat") for _, t in pairs], task="ranker")
    with pytest.warns(UserWarning, match="logo.png"):
        order = [(each.name, each.score) for each in ranker.rank("Who?", folder)]
    assert order == [("guide/index.md", 2), ("cat.txt", 1), ("index.md", 0)]
    for sides, expected in [
        ({}, ("guide/index.md", "cat.txt", 1)),
        ({"foil": "index.md"}, ("guide/index.md", "index.md", 2)),
        ({"fact": folder / "cat.txt"}, ("cat.txt", "guide/index.md", -1)),
        ({"foil": folder / "guide/index.md"}, ("cat.txt", "guide/index.md", -1)),
    ]:
        e = ranker.explain("Who?", documents=folder, **sides)
        assert (e.fact, e.foil, e.margin) == pytest.approx(expected)
    by_path = ranker.explain("Who?", folder / "cat.txt", Path(folder / "index.md"))
    assert by_path.segments == ranker.explain("Who?", "A cat.", "The dog is here.").segments
    with pytest.raises(RatherError, match="Did you mean 'cat"):
        ranker.explain("Who?", "cats.txt", documents=folder)
    for call in (ranker.explain, ranker.flip):
        with pytest.raises(RatherError, match="name of a file"):
            call("Who?", "a.txt", "b.txt")


def test_the_command_ranks_as_python_does(cli, models, folder):
    ranker = rather.load(models.ranker, task="ranker")
    sides = folder / "cat.txt", folder / "index.md"
    e = ranker.explain("Is it", documents=folder)
    with pytest.warns(UserWarning, match="Skipped"):
        first, second, _ = ranker.rank("Is it", folder)
    assert e.margin == pytest.approx(first.score - second.score, abs=1e-5)
    for flags, expected in [
        (["--documents", folder], e),
        ([folder], e),
        (["--fact", sides[0], "--foil", sides[1]], ranker.explain("Is it", *sides)),
    ]:
        ran = cli("explain", models.ranker, "Is it", *flags, "--task=ranker", "--no-flip", "--json")
        assert json.loads(ran.out) == expected.to_dict()


def test_a_run_cites_whole_documents_and_short_answers(cli, models, tmp_path):
    pd.DataFrame({"question": ["Is it"], "docs": ["['A cat. No.' 'A dog.']"]}).to_csv(
        rows := tmp_path / "rows.csv"
    )
    flags = "--unit=document", "--max-new-tokens=2", "--documents-column=docs", "--template"
    ran = cli("run", models.lm, rows, "--out", tmp_path / "run", *flags, TEMPLATE)
    assert ran.code == 0, ran.err
    (row,) = rather.read_run(tmp_path / "run").rows()
    asked = {"unit": "document", "max_new_tokens": 2, "template": TEMPLATE}
    assert row.citation == rather.load(models.lm).cite("Is it", ["A cat. No.", "A dog."], **asked)


def test_an_option_that_is_none_or_at_its_default_is_left_out(models, tmp_path):
    lm = rather.load(models.lm)
    lm.backend.speller.tokenizer.original.chat_template = None
    plain = lm.cite("Is it", ["A cat."], "yes")
    nothing = dict.fromkeys(rather.Options.__optional_keys__)
    defaults = vars(lm.explain("a cat", "is", "dog").settings) | {"erase": None, "unit": None}
    (path := tmp_path / "rows.csv").write_text("question,docs,fact\nIs it,A cat.,yes\n")
    for n, options in enumerate([nothing, defaults]):
        assert lm.cite("Is it", ["A cat."], "yes", **options) == plain
        run = rather.run(
            lm, path, tmp_path / str(n), documents_column="docs", header=None, **options
        )
        assert next(run.rows()).citation == plain
        classifier = lm.as_classifier("{text} is", ["yes", "no"], **options)
        reading = {k: v for k, v in options.items() if k not in ("erase", "segment", "score")}
        assert rather.rank_foils(classifier, "a cat", words="cat", text_column=None, **reading).rows


def test_a_tokenizer_for_a_server_refuses_a_device(cli):
    ran = cli("explain", "http://127.0.0.1:9", "a", "--tokenizer=t", "--device=cpu")
    assert ran.code == 2 and "--device is for a model that runs here" in ran.err
