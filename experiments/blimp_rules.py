"""Do the five rules find the same evidence as Ferrando et al. (2023)?

python -m experiments.blimp_rules [--data FOLDER]
"""

import argparse
from collections import Counter

from experiments import datasets
from experiments.blimp import PARADIGMS
from rather.core.errors import RatherError
from rather.core.units import occurrences
from rather.features.evaluation.evidence import NoParser, find_evidence
from rather.tables import read_table


def verdict(row) -> str:
    prefix = row.text("one_prefix_prefix")
    theirs = occurrences(row.text("target"), prefix)
    try:
        ours = find_evidence(row.text("linguistics_term"), row.text("sentence_good"), len(prefix))
    except NoParser:
        raise
    except RatherError:
        return "theirs alone" if theirs else "neither"
    return "ours alone" if not theirs else "same" if ours in theirs else "different"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    data = parser.parse_args().data
    total = Counter()
    for paradigm in PARADIGMS:
        table = read_table(datasets.file("blimp_evidence", f"{paradigm}.csv", data))
        total += (counts := Counter(map(verdict, table)))
        print(f"{paradigm:48}{dict(counts)}")
    theirs = total["same"] + total["different"] + total["theirs alone"]
    print(f"{dict(total)}\nThe same word in {total['same'] / theirs:.1%} of their {theirs:,} rows.")
    print(datasets.credit("blimp_evidence"))


if __name__ == "__main__":
    main()
