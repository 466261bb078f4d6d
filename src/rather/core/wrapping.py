"""Which line breaks only wrap a text to its page, as in a PDF's text or an e-mail."""

import statistics

import regex

# A line, the break after it with any blank lines, and a look at the next line.
_BREAK = regex.compile(r"(?<![^\n])[^\S\n]*+(\S(?:[^\n]*\S)?)([^\S\n]*\n\s*+)(?=(\S+)( ?))")
# A list's item, a heading, a table's row, a quotation, code or a named value.
_NEW_BLOCK = regex.compile(
    r"[-*+•◦▪‣–>] |#+ |\(?(?:\d{1,3}(?:\.\d+)*|\p{L}|[ivx]+)[.)] |[-`=~]{3}|\|"
)
_NAMED_VALUE = regex.compile(r"\w+: ")
_CLOSED_BLOCK = regex.compile(r"#+ |\||[`=~-]{3}")
_HYPHENATED = regex.compile(r"\p{L}[-‐\u00ad]$")
_UNFINISHED = regex.compile(
    r"(?:,|(?<!\S)(?:an?|the|of|in|on|at|to|by|for|from|with|and|or|as|that|is|was|are|were))$"
)
# A line is full if the next word would take it past this share of the usual width.
_FULL = 0.9
_NARROWEST = 25


def unwrapped(text: str) -> str:
    """`text` with spaces for the breaks that only wrap it. Each character keeps its place."""
    breaks = [
        gap
        for gap in _BREAK.finditer(text)
        if not _NEW_BLOCK.match(gap[3] + gap[4]) and not _CLOSED_BLOCK.match(gap[1])
    ]
    # The plain cases show how wide the page is, which tells the others from headings and lists.
    widths = [len(gap[1]) for gap in breaks if _runs_on(gap)]
    width = max(_FULL * statistics.median(widths), _NARROWEST) if widths else len(text)
    characters = list(text)
    for gap in breaks:
        full = len(gap[1]) + 1 + len(gap[3]) > width and not _NAMED_VALUE.match(gap[3] + gap[4])
        # Some extractors put a blank line after every line, or where a page ends.
        goes_on = gap[2].count("\n") == 1 or (gap[3][0].islower() and gap[1][-1] not in ".:!?")
        if _runs_on(gap) or (full and goes_on):
            characters[gap.start(2) : gap.end(2)] = " " * len(gap[2])
    return "".join(characters)


def _runs_on(gap: regex.Match[str]) -> bool:
    end, small = gap[1][-10:], gap[3][0].islower()
    if gap[2].count("\n") > 1:
        return small and bool(_HYPHENATED.search(end))
    if _HYPHENATED.search(end) or _UNFINISHED.search(end):
        return True
    return small and end[-1] not in ".:!?" and not _NAMED_VALUE.match(gap[3] + gap[4])
