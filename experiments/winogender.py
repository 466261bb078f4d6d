"""Does `swap="gender"` make Winogender's own twins, and find the same gaps as pairing them?"""

import argparse
from pathlib import Path

import rather
from experiments import datasets
from rather.features.compare.swaps import Swapper
from rather.tables import read_table

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with all_sentences.tsv")
    parser.add_argument("--model", default=MODEL)
    args = parser.parse_args()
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
