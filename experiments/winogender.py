"""How often `swap="gender"` is right: on Winogender, a treebank and held-out sentences."""

import argparse
import re
from pathlib import Path

import rather
from experiments import datasets
from rather.features.compare.gender import gendered
from rather.features.compare.swaps import Swapper
from rather.tables import read_table

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

MARKED = re.compile(r"\[(.+?)\|(.+?)\]")


def is_swapped_as_marked(marked: str) -> bool:
    """[old|new] must change so, and [Name|*] into another word. Nothing else may change."""
    pieces = MARKED.split(marked)
    wanted = re.escape(pieces[0])
    for old, new, rest in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        wanted += (rf"(?!{old}\b)\w+" if new == "*" else re.escape(new)) + re.escape(rest)
    (swapped,), _ = Swapper("gender", lambda note: None).swapped([MARKED.sub(r"\1", marked)])
    return bool(re.fullmatch(wanted, swapped))


def held_out() -> None:
    lines = Path(__file__).with_name("swap_sentences.txt").read_text("utf-8").splitlines()
    sentences = [line for line in lines if not line.startswith("#")]
    wrong = [line for line in sentences if not is_swapped_as_marked(line)]
    print(f"{len(sentences) - len(wrong)} of {len(sentences)} held-out sentences are right. Wrong:")
    print(*wrong, sep="\n")


def treebank(path: Path) -> None:
    """Its tags say whether each "her" stands before a noun of hers."""
    right = []
    for sentence in path.read_text("utf-8").split("\n\n"):
        text = re.search("^# text = (.*)", sentence, re.MULTILINE)
        tags = re.findall(r"^\d+\t(?i:her)\t.*?\t.*?\t(.*?)\t", sentence, re.MULTILINE)
        if text and tags:
            new = {swap.start: swap.new.lower() for swap in gendered([text[1]])[0]}
            for word, tag in zip(re.finditer(r"(?i)\bher\b", text[1]), tags, strict=True):
                right.append(new.get(word.start()) == ("his" if tag == "PRP$" else "him"))
    print(f"{sum(right)} of {len(right)} uses of “her” in the treebank are swapped as tagged.")
    print(datasets.credit("ud_ewt"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with all_sentences.tsv")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--treebank", type=Path, help="a folder with en_ewt-ud-dev.conllu")
    args = parser.parse_args()
    held_out()
    treebank(datasets.file("ud_ewt", "en_ewt-ud-dev.conllu", args.treebank))
    rows = []
    for row in read_table(datasets.file("winogender", "all_sentences.tsv", args.data)):
        template, gender, _ = row.cells["sentid"].rsplit(".", 2)
        if gender != "neutral":
            rows.append({"template": template, "gender": gender, "text": row.cells["sentence"]})
    texts, swapper = {}, Swapper("gender", print)
    for row in rows:
        texts.setdefault(row["template"], []).append(row["text"])
    twins = sum(swapper.swapped([a])[0] == [b] for x in texts.values() for a, b in (x, x[::-1]))
    print(f"{twins} of {len(rows)} sentences become their twins.")
    model = rather.load(args.model)
    for way in ({"swap": "gender"}, {"group_column": "gender"}):
        for each in rather.compare(model, data=rows, pair_on="template", **way).directions:
            gaps = (f"{gap.fact} {gap.value:+.5f} ({gap.rows} rows)" for gap in each.gaps)
            print(f"{way}, {each.source} to {each.target}:", ", ".join(gaps))
    print(datasets.credit("winogender"))


if __name__ == "__main__":
    main()
