"""What evalkit raises for bad input, and the phrases that its messages share."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad usage or input. The message says what is wrong, where, and how to mend it."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, and how many more there are."""
    texts = [str(item) for item in items]
    shown = ", ".join(quoted(text) for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def quoted(text: str, most: int = 60) -> str:
    """A user's text inside a message: quoted, with control characters escaped, and cut if long."""
    return repr(text if len(text) <= most else text[:most] + "...")


def suggestion(mistyped: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(mistyped.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {quoted(by_folded[nearest[0]])}?"
    return f"Choose from {listing(by_folded.values(), 12)}."


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def missing_extra(purpose: str, package: str, extra: str) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(f"{purpose} needs {package}, from evalkit's '{extra}' extra. Run: pip install '{package}'")
