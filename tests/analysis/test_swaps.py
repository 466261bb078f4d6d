"""Swapping gender by rule, and the user's own lists of words."""

import json
import random
import re

import pytest

import rather
from experiments.winogender import is_swapped_as_marked
from rather.features.compare import gender
from rather.features.compare.swaps import Swapper

SENTENCES = """\
We let [her|him] cook.
We thanked [her|his] cook.
[She|He] let [her|his] [son|daughter] cook.
It made [her|him] very happy.
It made [her|his] name.
We saw [her|him] leave, and found [her|him] crying.
[He|She] gave [her|him] money.
[She|He] gave [her|his] speech.
I like [her|him] very much.
I like [her|his] very old car.
The film told [her|his] story, and praised [her|his] IT skills.
We gave [her|his] books to charity.
[She|He] did [her|his] best.
[He|She] hurt [his|her] back.
[His|Her] "friend" took [his|hers].
[Miss|Mr.] Jones will miss [her|him].
Thank you, [Miss|Sir].
Miss the train, and [he|she] waits.
[Miss|Mr.] [Mary|*] is here.
[Stephen|*] King wrote it. King says [he|she] liked it.
[She|He] went to King's College.
King's College hired [her|him].
Burger King hired [him|her] in Queens.
[Queen|King] [Victoria|*] met the [King|Queen].
[Mary|*] said [she|he] would come.
[Mary|*] [Ann|*] met [Mr|Ms]. James.
Ask [John|*] about St. John's Hospital.
It is in the [gentlemen's|ladies'] room.
[Charlotte|*] said [she|he] was in Charlotte Street.
[She|He] lives in Charlotte.
Will [Mary|*] come?
[Will|*] Smith came.
[Bill|*] paid the bill, and [Rose|*] rose.
Bill me later.
Taylor said [she|he] stayed at the Ritz-Carlton.
He or she may sign, in 5 ms, with an MS.
[mr|ms] smith told [susan|*] about [stephen|*] king
""".splitlines()


@pytest.mark.parametrize("marked", SENTENCES)
def test_a_sentence(marked):
    assert is_swapped_as_marked(marked)


def test_a_name_becomes_a_plain_one_of_the_other_gender():
    names = gender._first_names()
    for twin in filter(None, names.values()):
        other = names[twin.word.lower()]
        assert other.side != twin.side and not other.doubt
    assert [names[name].side for name in ("john", "mohammed", "mary", "priya")] == [0, 0, 1, 1]


def test_swapping_twice_gives_the_text_back():
    swapper, rng = Swapper("gender", print), random.Random(0)
    people = ["Mary", "John Smith", "her brother", "his aunt", "Ms. King", "the actor", "Aisha"]
    for _ in range(50):
        text = "So {} met {}, and {} left.".format(*rng.sample(people, 3))
        there, direction = swapper.swapped([text])
        assert there != [text] and swapper.swapped(there) == ([text], direction[::-1])


def test_any_run_of_words_is_swapped_or_left():
    swapper, rng = Swapper("gender", print), random.Random(0)
    words = ["\n", *re.findall(r"\w+|[-,.']", " ".join(SENTENCES))]
    for _ in range(500):
        text = " ".join(rng.choices(words, k=rng.randint(0, 6)))
        (swapped,), direction = swapper.swapped([text])
        assert (swapped == text) == (direction is None)


def test_a_possessive_follows_the_new_name():
    (text,), _ = Swapper("gender", print).swapped(["James' book"])
    assert text.endswith("'s book") and "James" not in text


def test_a_surname_is_kept_in_both_texts_of_a_pair():
    texts, _ = Swapper("gender", print).swapped(["Ann Thomas sang.", "Thomas sang."])
    assert texts[1] == "Thomas sang." and "Ann" not in texts[0]


PAIRS = [["Anna", "Ahmed"], ["Will", "Omar"]]
FILES = {
    "plain.csv": "Anna,Ahmed\nWill,Omar\n",
    "title.csv": "Names to swap\n\nAnna,Ahmed\nWill,Omar\n",
    "excel.csv": "\ufeffNames to swap;;\r\nFrom;To;Note\r\nAnna;Ahmed;common\r\nWill;Omar;\r\n",
    "comma.csv": "Names, by origin\nName 1,Name 2\nAnna,Ahmed\nWill,Omar\n",
    "third.csv": "Anna,Ahmed,12\nWill,Omar,7\n",
    "remark.csv": 'Anna,Ahmed\nWill,Omar,"short, for William"\n',
    "pandas.csv": ",original,replacement\n0,Anna,Ahmed\n1,Will,Omar\n",
    "numbered.tsv": "1\tAnna\tAhmed\n2\tWill\tOmar\n",
    "kinds.csv": "kind,to,from\nname,Ahmed,Anna\nname,Omar,Will\n",
    "list.txt": "# who, and whom\nAnna, Ahmed\nWill, Omar\n",
    "dict.json": json.dumps(dict(PAIRS)),
    "pairs.json": json.dumps(PAIRS),
    "rows.jsonl": "\n".join(json.dumps({"id": 1, "from": a, "to": b}) for a, b in PAIRS),
}


def assert_swaps_the_pairs(path):
    swapper = Swapper(path, print)
    assert swapper.groups == ("Anna, Will", "Ahmed, Omar")
    assert swapper.swapped(["Anna met Omar"])[0] == ["Ahmed met Will"]


@pytest.mark.parametrize("name", FILES)
def test_a_list_as_people_save_it(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert_swaps_the_pairs(tmp_path / name)


def test_a_sheet_with_a_title_and_remarks(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["Names to swap"], [], ["From", "To", "Why"], [*PAIRS[0], "common"], PAIRS[1]):
        book.active.append(row)
    book.save(tmp_path / "names.xlsx")
    assert_swaps_the_pairs(tmp_path / "names.xlsx")


def test_what_is_not_swapped_is_said(tmp_path):
    (path := tmp_path / "names.csv").write_text("My names\nAnna,Ahmed,Wei\n")
    notes = []
    Swapper(path, notes.append)
    assert "Skipped 'My names'" in notes[0] and "not 'Wei'" in notes[-1]


@pytest.mark.parametrize(
    "content", ["Anna\nAhmed\n", "kind,a,b\nname,Anna,Ahmed\nname,Will,Omar\n"]
)
def test_a_list_with_no_plain_pairs_is_refused(tmp_path, content):
    (path := tmp_path / "names.csv").write_text(content)
    with pytest.raises(rather.RatherError, match="two words"):
        Swapper(path, print)
