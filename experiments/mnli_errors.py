"""Reports a small NLI model's mistakes on MultiNLI's matched development set.

As in section 4.2 of Jacovi et al. 2021, the words of the hypothesis are erased.
"""

import argparse
from pathlib import Path

import rather
from experiments import datasets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with dev_matched.jsonl")
    parser.add_argument("--model", default="cross-encoder/nli-MiniLM2-L6-H768")
    parser.add_argument("--out", type=Path, default=Path("out/mnli-errors"))
    args = parser.parse_args()
    rows = datasets.file("mnli", "dev_matched.jsonl", args.data)
    print(rather.errors(args.model, rows, args.out, segment="hypothesis", ngrams=1))
    print(f"\n{datasets.credit('mnli')}. The report is {args.out / 'report.html'}.")


if __name__ == "__main__":
    main()
