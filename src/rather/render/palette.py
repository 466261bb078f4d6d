"""Blue for the fact and orange for the foil: a pair that colour-blind readers can tell apart."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

# "neutral" is for scores that favour no side.
Tone: TypeAlias = Literal["fact", "foil", "neutral"]


@dataclass(frozen=True)
class Theme:
    """`fills` lie behind text in `ink`; `accents` colour text that lies on `paper`."""

    paper: str
    rule: str
    ink: str
    muted: str
    warning: str
    fills: dict[Tone, str]
    accents: dict[Tone, str]

    def shade(self, tone: Tone, strength: float) -> str:
        """The fill for a score: `paper` at strength 0, the full colour at 1."""
        channels = zip(
            bytes.fromhex(self.paper[1:]), bytes.fromhex(self.fills[tone][1:]), strict=True
        )
        return "#" + bytes(round(low + (high - low) * strength) for low, high in channels).hex()


LIGHT = Theme(
    paper="#ffffff",
    rule="#dde1e6",
    ink="#16191d",
    muted="#5c6570",
    warning="#fdf3d1",
    fills={"fact": "#4d9ff5", "foil": "#f7952e", "neutral": "#3dbba0"},
    accents={"fact": "#0b5fc0", "foil": "#a84c00", "neutral": "#0a705d"},
)
DARK = Theme(
    paper="#15181c",
    rule="#333a42",
    ink="#f2f4f6",
    muted="#9ea8b3",
    warning="#3a3116",
    fills={"fact": "#1a68cf", "foil": "#ad5300", "neutral": "#0b7864"},
    accents={"fact": "#78b7ff", "foil": "#ffab57", "neutral": "#5fd3ba"},
)

# A terminal may be light or dark, so its accents are mid-tones that show on both.
TERMINAL: dict[Tone, str] = {"fact": "#0087ff", "foil": "#d75f00", "neutral": "#00875f"}
