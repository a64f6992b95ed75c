"""Sizes that evalkit refuses before it allocates anything for them."""

import os

from evalkit.errors import InputError

MAX_CLASSES = 25_000
MAX_FITS = 1_000_000
MAX_RESAMPLES = 100_000
MAX_LINE_BYTES = 16 * 2**20


def require_memory(size: float, what: str, cure: str) -> None:
    """Refuse `size` bytes that this machine could not hold."""
    if not hasattr(os, "sysconf"):  # Windows
        return
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > memory:
        raise InputError(f"{what} needs {size / 2**30:,.1f} GiB of memory, and there is {memory / 2**30:.1f}. {cure}")


def require_few_fits(count: int) -> None:
    if count > MAX_FITS:
        raise InputError(
            f"That would take {count:,} fits, and the limit is {MAX_FITS:,}. Use fewer folds, repeats or candidates."
        )
