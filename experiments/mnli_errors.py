"""Reports roberta-large-mnli's mistakes on the first rows of MultiNLI's matched development set.

As in section 4.2 of Jacovi et al. 2021, the words and bigrams of the hypothesis are erased.
"""

import argparse
from pathlib import Path

import rather
from experiments import datasets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with dev_matched.jsonl")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("out/mnli-errors"))
    args = parser.parse_args()
    lines = datasets.file("mnli", "dev_matched.jsonl", args.data).read_bytes().splitlines(True)
    rows = args.out.parent / f"mnli-dev-{args.rows}.jsonl"
    rows.parent.mkdir(parents=True, exist_ok=True)
    rows.write_bytes(b"".join(lines[: args.rows]))
    print(rather.errors("FacebookAI/roberta-large-mnli", rows, args.out, segment="hypothesis"))
    print(f"\n{datasets.credit('mnli')}. The report is {args.out / 'report.html'}.")


if __name__ == "__main__":
    main()
