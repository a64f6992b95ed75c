"""What every child process of evalkit does."""

import os
import sys
import threading
import time
from functools import cache


@cache
def end_with(parent: int) -> None:
    """Exit once that process is gone. The child of a killed run would work on, and hold its stdout and stderr open."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getpid() != parent and sys.platform != "win32":
        threading.Thread(target=watch, daemon=True).start()
