"""Running tasks on a Dask cluster."""

import pickle
import threading
import time
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

from evalkit.errors import InputError, missing_extra, quoted
from evalkit.training.contract import FitResult, Task
from evalkit.training.executors import run_task
from evalkit.training.work import Work

CONNECT_SECONDS = 4
NO_WORKER_SECONDS = 60  # long enough for a lost worker's nanny to start another
_TASKS_PER_WORKER = 8
_one_at_a_time = threading.Lock()  # random seeds and warning filters belong to the whole process


@contextmanager
def connect(address: str, work: Work) -> Iterator["Cluster"]:
    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "dask[distributed]", "cluster") from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)}. "
            "Start one with `dask scheduler`, and give the address that it prints, as in tcp://HOST:8786."
        ) from error
    try:
        yield Cluster(dask, client, address, work)
    finally:
        client.close()


class Cluster:
    """The data and the model are one task's result, which a worker fetches once and the scheduler can make again."""

    def __init__(self, dask: Any, client: Any, address: str, work: Work):
        self.dask, self.client, self.address = dask, client, quoted(address)
        with warnings.catch_warnings(action="ignore"):  # that the graph is large; scattered data would not survive
            self.parcel = client.submit(bytes, dask.protocol.pickle.dumps(work), pure=False)

    def run(self, tasks: Iterator[Task]) -> Generator[list[FitResult], None, None]:
        pending: dict[Any, Task] = {}
        staffed_at = time.monotonic()
        try:
            while True:
                if workers := len(self.client.nthreads()):
                    staffed_at = time.monotonic()
                elif time.monotonic() - staffed_at > NO_WORKER_SECONDS:
                    raise InputError(f"The cluster at {self.address} has no worker. Start some with `dask worker`.")
                for task in islice(tasks, max(0, _TASKS_PER_WORKER * max(workers, 1) - len(pending))):
                    pending[self.client.submit(_run_on_worker, self.parcel, task, pure=False)] = task
                if not pending:
                    return
                for future in self._finished(list(pending)):
                    yield self._results(future, pending.pop(future))
        except (OSError, CancelledError) as error:
            raise InputError(f"The connection to the Dask scheduler at {self.address} was lost.") from error

    def _finished(self, futures: list[Any]) -> list[Any]:
        try:
            with self.client.as_current():
                return list(self.dask.wait(futures, timeout=1, return_when="FIRST_COMPLETED").done)
        except TimeoutError:
            return []

    def _results(self, future: Any, task: Task) -> list[FitResult]:
        try:
            results: list[FitResult] = future.result()
        except self.dask.KilledWorker:
            failure = "Every worker that ran this fit died, from a crash in the model or for lack of memory."
            return [FitResult(index, failure=failure) for index in task.indices]
        except ImportError as error:
            raise InputError(f"A worker lacks a package ({error}). Give it the same ones as this machine.") from error
        return results


@lru_cache(maxsize=1)
def _unpack(parcel: bytes) -> Work:
    work: Work = pickle.loads(parcel)
    return work


def _run_on_worker(parcel: bytes, task: Task) -> list[FitResult]:
    with _one_at_a_time:
        return run_task(_unpack(parcel), task)
