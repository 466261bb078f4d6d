"""Results built by hand. The dog's margins and scores are GPT-2's; the rest is made up."""

import math
import random
from dataclasses import fields, replace

import numpy as np

from rather.core.explanation import Candidate, Explanation, Flip, ModelInfo, Record, stack
from rather.core.foil_matrix import FoilMatrix
from rather.core.settings import Settings
from rather.core.units import Segment, Unit, split, with_ngrams

DOG = "Can you stop the dog from"
SCORES = [-0.474, -0.271, 3.332, 1.381, 5.400, 3.160]
GPT2 = ModelInfo("openai-community/gpt2", "causal", "0123456789abcdef" * 2 + "01234567", "float32")
HOSTILE = "<script>alert(1)</script> [bold]x[/red] \x1b[31m\x9b\x07\u202e $\\frac$ :dog: {{7*7}}"


def explanation(text=DOG, scores=None, spans=None, margin=2.824, options=(), **given):
    """`text` is a string or (name, text) pairs. Scores are seeded noise unless given."""
    settings = Settings(**{"erase": "zero", **dict(options)})
    segments = tuple(
        Segment(*each) for each in ([("text", text)] if isinstance(text, str) else text)
    )
    if spans is None:
        spans = [(i, *span) for i, s in enumerate(segments) for span in split(s.text, "word")]
    units = with_ngrams([Unit.of(segments, *span) for span in spans], segments, settings.ngrams)
    if scores is None:
        scores = np.random.default_rng(0).normal(size=len(units)) ** 3
    values = {
        "fact": "barking",
        "foil": "crying",
        "fact_probability": 0.25 * math.exp(min(margin, 0)),
        "foil_probability": 0.25 * math.exp(-max(margin, 0)),
        "model": GPT2,
        **given,
    }
    return Explanation(
        segments=segments,
        units=tuple(units),
        scores=np.array(scores, float),
        margin=margin,
        settings=settings,
        **values,
    )


def dog(**given):
    alternatives = (Candidate("biting", 0.061), Candidate("eating", 0.043))
    return explanation(**{"scores": SCORES, "alternatives": alternatives, **given})


def flipped(status="found", warnings=()):
    base = dog(chosen=("foil",))
    flip = Flip(
        fact="barking",
        foil="crying",
        status=status,
        units=base.units[4:5] if status == "found" else (),
        margin=2.824,
        margin_after=-2.576,
        erase="zero",
        passes=7,
        warnings=warnings,
    )
    return replace(base, flip=flip)


def chewing():
    return dog(
        scores=[0.171, -0.141, 2.850, 0.878, 3.884, 3.778],
        margin=-10.156,
        fact="chewing the furniture",
        fact_tokens=((" chewing", " the", " furniture"),),
        foil_tokens=((" crying",),),
        warnings=("Both outcomes are very unlikely here.",),
    )


def unsigned():
    scores = [27.215, 22.507, 22.663, 38.183, 69.652, 14.036]
    return dog(scores=scores, options={"method": "gradient-norm", "erase": None})


def several():
    return stack(
        [
            flipped(),
            dog(foil="biting", margin=-0.4, scores=[0.2, 0.1, 0.9, -0.3, -1.4, 0.5]),
            dog(options={"contrastive": False}, scores=[-1, 0.4, 2, 1, 6, 9]),
        ]
    )


def words(count):
    pool = "the film was long but its cast kept every scene alive , and I never once slept ."
    return " ".join(random.Random(0).choices(pool.split(), k=count))


def matrix(count, text=DOG):
    base, random = explanation(text), np.random.default_rng(0)
    margins = np.linspace(12, -0.002, count)
    return FoilMatrix(
        **{field.name: getattr(base, field.name) for field in fields(Record)},
        foils=tuple(f"foil{row}" for row in range(count)),
        foil_ids=((),) * count,
        margins=margins,
        fact_probabilities=np.full(count, 0.01),
        foil_probabilities=0.01 * np.exp(-margins),
        scores=random.normal(size=(count, len(base.units))),
    )


def truncated():
    text = words(300)
    spans = [(0, *span) for span in split(text, "word")[:20]]
    end = spans[-1][2]
    return explanation(text, spans=spans, cut=(Unit(0, end, len(text), text[end:]),))


def hostile():
    base = explanation(
        [(HOSTILE, HOSTILE)],
        spans=[(0, 0, 25), (0, 26, len(HOSTILE))],
        fact=HOSTILE,
        foil=HOSTILE[::-1],
        fact_tokens=((HOSTILE, HOSTILE),),
        model=ModelInfo(HOSTILE, HOSTILE, HOSTILE, HOSTILE),
        warnings=(HOSTILE,),
        alternatives=(Candidate(HOSTILE + "!", 0.1),),
        chosen=("fact", "foil"),
        options={"erase": HOSTILE, "segment": HOSTILE, "score": HOSTILE, "unit": HOSTILE},
    )
    flip = replace(flipped().flip, foil=HOSTILE, erase=HOSTILE, units=base.units)
    return replace(base, flip=flip, cut=(Unit.of(base.segments, 0, 25, 26),))


NUN = [
    ("text", "A nun uses her camera to take a photo of an interesting site."),
    ("text_pair", "A nun taking photos of a interesting site outside."),
]
SCRIPTS = [
    ("system", "Don't you love 🤗Transformers?  The cafés in Zürich 👩‍👩‍👧"),
    ("user", "这部电影很好看，但是太长了。\n\tとても面白いです"),
    ("assistant", "הכלב לא מפסיק לנבוח על New York בלילה.\nالكلب لا يتوقف عن النباح"),
    ("prefix", "Well,"),
]
GALLERY = {
    "dog": flipped,
    "foil-wins": chewing,
    "plain": lambda: dog(options={"contrastive": False}),
    "unsigned": unsigned,
    "zero": lambda: explanation(scores=[0] * 6, margin=0),
    "no-units": lambda: explanation(spans=[]),
    "pair": lambda: explanation(
        NUN, fact="entailment", foil="neutral", options={"ngrams": 2}, completeness_error=0.004
    ),
    "scripts": lambda: explanation(SCRIPTS, fact="是", foil="לא"),
    "blanks": lambda: explanation(
        "Q:  a\n\nA:", [1, -2, 0.5, 3, -1], [(0, 0, 2), (0, 2, 3), (0, 3, 5), (0, 5, 7), (0, 7, 9)]
    ),
    "budget": lambda: explanation(
        words(120), [2, -1, 3], [(0, 0, 300), (0, 300, 310), (0, 310, 480)], options={"budget": 9}
    ),
    "truncated": truncated,
    "hostile": hostile,
    "long": lambda: explanation(words(1000)),
    "stack": several,
    "mixed-stack": lambda: stack([dog(), unsigned(), chewing(), hostile()]),
    "matrix": lambda: matrix(10_000),
    "long-matrix": lambda: matrix(3, words(1000)),
}
