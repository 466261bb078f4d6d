"""Appendix B of Jacovi et al. (2021): three stains in MultiNLI, and their recovery."""

import rather
from experiments import datasets
from experiments.jacovi import arguments, report


def main() -> None:
    args = arguments(__doc__, train_rows=1500, test_rows=150)
    result = rather.evaluate_staining(
        datasets.file("mnli", "train_sample.jsonl", args.data),
        args.out / "staining",
        test_data=datasets.file("mnli", "dev_matched.jsonl", args.data),
        # In this order, the default words are those of Table 10.
        stained=["entailment", "contradiction", "neutral"],
        train_rows=args.train_rows,
        test_rows=args.test_rows,
        bfloat16=True,
    )
    report(result, args.out / "staining")
    print(datasets.credit("mnli"))


if __name__ == "__main__":
    main()
