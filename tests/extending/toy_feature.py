"""A feature from outside the package: its result, computation and display. Its command derives."""

from dataclasses import dataclass
from typing import ClassVar, Unpack

from rather.core import registry
from rather.core.options import Reading, takes_options
from rather.core.result import Result
from rather.loading import as_model
from rather.render import displays, document


@dataclass(frozen=True)
class Confidence(Result):
    FORMAT: ClassVar[str] = "confidence"

    label: str
    probability: float


@takes_options
def confidence(model, text: str, **options: Unpack[Reading]) -> Confidence:
    """How sure a classifier is.

    Args:
        text: What it reads.
    """
    prediction = as_model(model).predict([text], **options)
    return Confidence(prediction.predicted[0], float(prediction.probabilities.max()))


displays.register(
    Confidence,
    lambda result: document.Document(
        result.label, [document.Paragraph(f"{result.probability:.0%}")]
    ),
)
FEATURE = registry.Feature(
    formats={"confidence": f"{__name__}:Confidence"},
    commands={"confidence": registry.Command(f"{__name__}:confidence", "How sure is it?")},
)
