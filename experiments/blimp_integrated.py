"""Integrated gradients beside erasure and input × gradient, on GPT-2. A pair takes about a second.

python -m experiments.blimp_integrated [--data FOLDER] [--pairs 15]
"""

import argparse

import rather
from experiments import blimp, datasets
from experiments.blimp_report import ERASURE, cell

METHODS = ["integrated-gradients", "erasure", "input-x-gradient"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--pairs", type=int, default=15, help="of each paradigm")
    args = parser.parse_args()
    if not (path := blimp.OUT / f"gpt2-integrated-{args.pairs}.json").exists():
        model = rather.load(blimp.MODELS["gpt2"])
        files = [blimp.file(paradigm, args.data) for paradigm in blimp.PARADIGMS]
        options = {"method": METHODS, "plain": False, "limit": args.pairs, "bos": True}
        rather.evaluate_alignment(model, files, erase="zero", **options).save(path)
    print(report := rather.read(path), "\nMRR, less erasure's")
    for name in report.names:
        print(f"  {name:30}{cell(report.mean(name, less=ERASURE.name), '+')}")
    print(datasets.credit("blimp"), datasets.credit("blimp_evidence"), sep="\n")


if __name__ == "__main__":
    main()
