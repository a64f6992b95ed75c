"""Hiding the import of scikit-learn's splitters, which takes over a second, behind the import of torch.

A thread gains nothing, as imports hold the interpreter lock, so the cuts are made in a forked process.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from evalkit.processes import end_with

T = TypeVar("T")


def run_aside(cut: Callable[[], T], meanwhile: Callable[[], object] | None) -> T:
    """`cut()`. Where that saves time and forking is safe, it runs in a child while this process calls `meanwhile`."""
    is_safe = sys.platform == "linux" and threading.active_count() == 1 and "torch" not in sys.modules
    if meanwhile is None or not is_safe or "sklearn" in sys.modules:
        return cut()
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(1, get_context("fork"), _serve, (os.getpid(),)) as child:
        result = child.submit(cut)
        meanwhile()
        return result.result()


def _serve(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to report
    end_with(parent)
