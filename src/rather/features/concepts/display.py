"""The display of a concept's effects."""

from collections.abc import Iterator, Sequence

from rather.core.drops import ENOUGH_ROWS
from rather.features.concepts.report import ConceptEffect, ConceptReport, open_pairs
from rather.render import effects as effects
from rather.render.document import Block, Curves, Document, Paragraph, Section, Table, Warnings
from rather.render.effects import amount, interval, scale_of, sides, symbol
from rather.render.formatting import counted, label

_PAIRS, _VALUE_ROWS, _LABELS, _CURVES = 12, 12, 8, 3


def _document(result: ConceptReport) -> Document:
    shown = sorted(
        result.effects,
        key=lambda effect: (not (effect.clear or effect.gap_clear), -abs(effect.value)),
    )
    clear = {(effect.fact, effect.foil) for effect in shown if effect.clear}
    notes = {
        "Method": f"{effects.definition(result)} when the concept is erased, as a mean over the "
        "held-out rows predicted as the fact.",
        "Controls": "“random” erases as many random directions. “shuffled” erases the concept "
        "after shuffling it within each label, which shows what its link to the label alone "
        f"does. Each is the mean of {result.controls} draws.",
        "Gap": "The largest difference between two of the concept's groups. • marks one beyond "
        "both controls, where the groups' margins also differ among rows with the same label.",
        "Scope": "Only linear information in the last layer is tested. The model may use the "
        "concept in an earlier layer.",
    }
    blocks: list[Block] = [
        *map(Paragraph, _summary(result, shown)),
        Warnings(result.warnings),
        effects.effects_map(result, sides("what was erased"), clear, "• is beyond both controls."),
        Section("All rows predicted as the fact", [_pairs(result, shown)]),
        Section("Those that have the concept", [_by_value(result, shown)]),
        *_by_round(shown),
        *_prevalence(result),
        *effects.small_print(
            result,
            notes,
            eraser=result.eraser.method,
            rank=result.eraser.rank,
            rounds=result.rounds,
            fitted_on=counted(result.fit_rows, "other row"),
            seed=result.seed,
        ),
    ]
    title = f"Does the model use “{label(result.concept)}”, and against which foils?"
    return Document(title, blocks)


def _summary(result: ConceptReport, shown: Sequence[ConceptEffect]) -> list[str]:
    probing, clear = result.probing, sum(effect.clear for effect in shown)
    gaps = sorted((each for each in shown if each.gap_clear), key=lambda each: -(each.gap or 0))
    if result.verdict == "too few rows" and not probing.decodable:
        verdict = "Too few rows to tell whether a probe can read the concept. Add rows."
    elif result.verdict == "too few rows":
        short = len(open_pairs(result))
        verdict = (
            f"Too few rows to tell, for {short:,} of {counted(len(shown), 'pair')}. Each needs "
            f"{ENOUGH_ROWS} held-out rows in two groups, and more where δ varies much."
        )
        if short < len(shown):
            verdict += " In the others, no effect is beyond both controls."
    elif not probing.decodable:
        verdict = "No finding: a probe cannot read the concept from the last hidden state."
    elif not clear and gaps:
        verdict = "Over all rows, those moves cancel or stay within the controls."
    elif not clear:
        verdict = "No effect is beyond both controls, so none can be put down to the concept."
    else:
        top = next(each for each in shown if each.clear)
        verdict = (
            f"Beyond both controls: {clear:,} of {counted(len(shown), 'pair')}. The largest is "
            f"“{label(top.fact)}” against “{label(top.foil)}”, {symbol(result)} "
            f"{amount(top.value, scale_of(result))}."
        )
        if len(shown) >= 20:
            verdict += f" Chance alone may pass up to {round(len(shown) / 20):,}."
    if result.kept is None and result.eraser.rank >= len(result.values) and probing.decodable:
        verdict += (
            f" The eraser took {result.eraser.rank:,} directions where {len(result.values) - 1} "
            "would do, so much else went too. LEACE is the sharper test."
        )
    alone = probing.shuffled if probing.floor is None else probing.floor
    return [
        *(_gap(result, each) for each in gaps[:1]),
        verdict,
        f"A fresh probe's held-out AUC is {probing.before:.2f} before erasure and "
        f"{probing.after:.2f} after. The label alone gives {alone:.2f}.",
        _decision(result),
    ]


def _gap(result: ConceptReport, effect: ConceptEffect) -> str:
    large = {name: each for name, each in effect.by_value.items() if each.rows >= ENOUGH_ROWS}
    least, *_, most = sorted(large, key=lambda name: large[name].value)
    scale = max(abs(large[name].value) for name in (least, most))
    return (
        f"The model treats the groups differently. For “{label(effect.fact)}” against "
        f"“{label(effect.foil)}”, {symbol(result)} is {amount(large[most].value, scale)} for "
        f"“{label(most)}” and {amount(large[least].value, scale)} for “{label(least)}”, a gap that "
        "is beyond both controls."
    )


def _decision(result: ConceptReport) -> str:
    said = []
    if (right := result.accuracy) is not None:
        said.append(
            f"Accuracy goes from {right.before:.1%} to {right.after:.1%}, and to "
            f"{right.random:.1%} with as many random directions erased."
        )
    if result.kept is not None:
        said.append(f"{result.kept.after:.1%} of the predictions stay as they were.")
    return " ".join(said)


def _by_round(shown: Sequence[ConceptEffect]) -> Iterator[Section]:
    for each in (each for each in shown[:_CURVES] if each.by_round):
        names = {"concept": "value", "shuffled": "shuffled", "random": "random"}
        lines = {name: [getattr(r, own) for r in each.by_round] for name, own in names.items()}
        curves = Curves("round", [r.round for r in each.by_round], lines)
        title = f"“{label(each.fact)}” against “{label(each.foil)}”, round by round"
        yield Section(title, [curves], in_terminal=False)


def _pairs(result: ConceptReport, shown: Sequence[ConceptEffect]) -> Table:
    scale = scale_of(result)
    rows = [
        [
            *(label(each.fact), label(each.foil), f"{each.rows:,}"),
            *(amount(each.value, scale), interval(each, scale)),
            *(amount(control.value, scale) for control in (each.random, each.shuffled)),
            "yes" if each.clear else "no" if each.rows >= ENOUGH_ROWS else "not tested",
            "" if each.gap is None else amount(each.gap, scale) + (" •" if each.gap_clear else ""),
        ]
        for each in shown[:_PAIRS]
    ]
    header = ["fact", "foil", "rows", symbol(result), "95% interval", "random", "shuffled"]
    header += ["clear", "gap"]
    remark = f"The first {_PAIRS} of {len(shown):,}. The JSON has all." if shown[_PAIRS:] else ""
    return Table(header, rows, (0, 1), remark)


def _by_value(result: ConceptReport, shown: Sequence[ConceptEffect]) -> Table:
    values = ("yes",) if result.values == ("yes", "no") else result.values
    found = [(each, value) for each in shown for value in values if value in each.by_value]
    scale = max((abs(each.by_value[value].value) for each, value in found), default=0)
    rows = [
        [
            *(label(each.fact), label(each.foil), label(value), f"{each.by_value[value].rows:,}"),
            *(amount(each.by_value[value].value, scale), interval(each.by_value[value], scale)),
            f"{each.cosines[value]:+.2f}",
        ]
        for each, value in found[:_VALUE_ROWS]
    ]
    remark = "A positive cosine means that the value's direction points to the fact."
    if len(found) > _VALUE_ROWS:
        remark += f" The first {_VALUE_ROWS} of {len(found):,}."
    header = ["fact", "foil", "concept", "rows", symbol(result), "95% interval", "cosine"]
    return Table(header, rows, range(3), remark)


def _prevalence(result: ConceptReport) -> list[Section]:
    total = sum(each.rows for each in result.prevalence)
    sections = []
    for each in result.prevalence[: 1 if result.values == ("yes", "no") else None]:
        counts = {"gold": each.gold} if each.gold else {}
        counts["predicted"] = each.predicted
        rows = []
        for name in sorted(each.predicted, key=lambda name: -each.predicted[name]):
            row = [label(name)]
            for kind, own in counts.items():
                whole = sum(getattr(other, kind)[name] for other in result.prevalence)
                row += [f"{own[name]:,}", _share(own[name], each.rows), _share(own[name], whole)]
            rows.append(row)
        header = [name for kind in counts for name in (kind, "of these", "of the label")]
        what = "the concept" if result.values == ("yes", "no") else f"“{label(each.value)}”"
        title = f"Rows with {what}: {each.rows:,} of {total:,} ({_share(each.rows, total)})"
        long = len(rows) > _LABELS or len(result.values) > 3
        sections.append(Section(title, [Table(["label", *header], rows)], in_terminal=not long))
    if not sections[0].in_terminal:
        rows = [[label(e.value), f"{e.rows:,}", _share(e.rows, total)] for e in result.prevalence]
        remark = "The page and the JSON split these by gold and predicted label."
        table = Table(["concept", "rows", "share"], rows, remark=remark)
        sections.insert(0, Section("Prevalence", [table]))
    return sections


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "–"


effects.register(ConceptReport, _document)
