"""Appendix B of Jacovi et al. (2021): three stains in MultiNLI, and their recovery."""

import rather
from experiments import datasets
from experiments.jacovi import arguments, report


def main() -> None:
    args = arguments(
        __doc__,
        train_rows=1000,
        test_rows=150,
        base="cross-encoder/nli-MiniLM2-L6-H768",
        learning_rate=2e-4,
        # "development" tests on rows held out of the training sample, for choosing the settings.
        split="test",
    )
    test = datasets.file("mnli", "dev_matched.jsonl", args.data) if args.split == "test" else None
    result = rather.evaluate_staining(
        datasets.file("mnli", "train_sample.jsonl", args.data),
        args.out / "staining",
        test_data=test,
        base=args.base,
        # In this order, the default words are those of Table 10.
        stained=["entailment", "contradiction", "neutral"],
        train_rows=args.train_rows,
        test_rows=args.test_rows,
        learning_rate=args.learning_rate,
    )
    report(result, args.out / f"staining-{args.split}")
    print(datasets.credit("mnli"))


if __name__ == "__main__":
    main()
