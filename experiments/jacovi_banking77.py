"""The KL ranking of Jacovi et al. (2021, Table 7), on the 77 intents of Banking77."""

import numpy as np

import rather
from experiments import banking77, datasets
from experiments.jacovi import arguments, report


def main() -> None:
    args = arguments(__doc__)
    model = rather.load(banking77.model(args.data))
    ranking = rather.rank_foils(model, data=datasets.file("banking77", "test.csv", args.data))
    report(ranking, args.out / "banking77-kl")

    def alike(effect: object) -> bool:
        return bool(set(effect.fact.lower().split("_")) & set(effect.foil.lower().split("_")))

    # The paper finds the highest KL between related labels. Names give a rough test of that.
    facts = [ranking.top(len(model.labels), fact) for fact in {e.fact for e in ranking.effects}]
    for name, chosen in (("highest", [f[0] for f in facts]), ("lowest", [f[-1] for f in facts])):
        print(
            f"Each fact's {name} KL: mean {np.mean([e.value for e in chosen]):.2f}; "
            f"the two names share a word for {sum(map(alike, chosen))} of {len(chosen)} facts."
        )
    print(f"Of all pairs, {np.mean(list(map(alike, ranking.effects))):.0%} share a word.")
    print(datasets.credit("banking77"))


if __name__ == "__main__":
    main()
