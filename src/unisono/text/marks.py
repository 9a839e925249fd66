"""Brackets and quotation marks, and whether they pair up."""

import regex

# What may close each opening mark. “ both opens (English) and closes (German).
_CLOSERS = {
    **dict(zip('([{（【《〈「『〔［“‘«»‹›"', ')]}）】》〉」』〕］”’»«›‹"', strict=True)),
    "„": "“”",
    "‚": "‘’",
}
MARKS = frozenset("".join(_CLOSERS) + "".join(_CLOSERS.values()))
_mark = regex.compile(rf"(?!(?<=\p{{Latin}})[’‘]\p{{Latin}})[{regex.escape(''.join(sorted(MARKS)))}]")


def unpaired(text: str) -> str:
    """The marks of `text` that have no partner, in order. Empty if it is balanced."""
    open_marks: list[str] = []
    for mark in _mark.findall(text):
        if open_marks and mark in _CLOSERS.get(open_marks[-1], ""):
            open_marks.pop()
        elif mark != "’":  # with nothing to close, it is an apostrophe
            open_marks.append(mark)
    return "".join(open_marks)
