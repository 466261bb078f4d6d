"""Appendix B of Jacovi et al. (2021): three stains in MultiNLI, and their recovery.

Each length of training is a model of its own, for each stain and seed. The same command resumes.
"""

import itertools

import numpy as np
from matplotlib.figure import Figure

import rather
from experiments import datasets
from experiments.jacovi import arguments, report

# In this order, the default words are those of Table 10. With each, the paper's recovery.
PAPER = {"entailment": 0.9845, "contradiction": 0.969, "neutral": 0.961}
ALL_ROWS = 9888


def trained(args, seen, seed):
    name = f"staining-{args.split}-{args.dtype}-{args.learning_rate}-{seen}-{seed}"
    stem = args.out / name.replace(".", "_")
    if not stem.with_suffix(".json").exists():
        test = datasets.file("mnli", "dev_matched.jsonl", args.data)
        result = rather.evaluate_staining(
            datasets.file("mnli", "train_sample.jsonl", args.data),
            test_data=test if args.split == "test" else None,
            base="cross-encoder/nli-MiniLM2-L6-H768",
            stained=list(PAPER),
            train_rows=min(seen, ALL_ROWS),
            epochs=max(1, seen // ALL_ROWS),
            test_rows=args.test_rows,
            learning_rate=args.learning_rate,
            bfloat16={"float32": False, "bfloat16": True}[args.dtype],
            seed=seed,
        )
        report(result, stem)
    return rather.read(stem.with_suffix(".json"))


def rates(runs, stain, name):
    """For each seed of one length, in percent."""
    return 100 * np.array([getattr(run.stains[stain], name).value for run in runs])


def summarise(runs):
    """One length's means over its seeds, and Table 11 over all their rows."""
    print(f"\n{runs[0].train_rows * runs[0].epochs} rows seen")
    for n, label in enumerate(PAPER):
        stains = [run.stains[n] for run in runs]
        print(f"Stained: {label}")
        for name in ("recovered", "control", "foil_recovered"):
            values = rates(runs, n, name)
            print(f"  {name} {values.mean():.1f}% ({values.min():.1f} to {values.max():.1f})")
        for name in ("accuracy", "stain_accuracy", "chance"):
            print(f"  {name} {np.mean([getattr(stain, name) for stain in stains]):.1%}")
        for pair in itertools.permutations(PAPER, 2):
            own = [e for stain in stains for e in stain.effects if (e.fact, e.foil) == pair]
            if own and pair[0] != label:
                delta = np.average([e.value for e in own], weights=[e.rows for e in own])
                print(f"  δ, {pair[0]} against {pair[1]}: {delta:.3f}")


def plot(runs):
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    seen = [own[0].train_rows * own[0].epochs for own in runs]
    for n, (axes, label) in enumerate(zip(figure.subplots(1, 3, sharey=True), PAPER, strict=True)):
        for name, colour in (("recovered", "C0"), ("control", "C1")):
            values = np.array([rates(own, n, name) for own in runs])
            axes.plot(seen, values.mean(1), color=colour, label=name)
            axes.plot(seen, values, ".", color=colour)
        axes.axhline(100 * PAPER[label], color="grey", linestyle="--", label="the paper")
        axes.set(title=f"Stained: {label}", xscale="log", xlabel="Rows seen", ylim=(-3, 103))
        axes.set_xticks([], minor=True)
        axes.set_xticks(seen, [f"{count:,}" for count in seen])
    figure.axes[0].set_ylabel("The stain is the top word (%)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def main() -> None:
    args = arguments(
        __doc__,
        seen="2000,8000",
        seeds=3,
        test_rows=150,
        learning_rate=2e-4,
        # "bfloat16" is faster on a processor that has it, and far slower on any other.
        dtype="float32",
        # "development" tests on rows held out of the training sample, for choosing the settings.
        split="test",
    )
    lengths = [int(count) for count in args.seen.split(",")]
    runs = [[trained(args, seen, seed) for seed in range(args.seeds)] for seen in lengths]
    for own in runs:
        summarise(own)
    plot(runs).savefig(args.out / "staining.png", dpi=110)
    print(datasets.credit("mnli"))


if __name__ == "__main__":
    main()
