"""Runs a task of torch fits on the device, and turns what can go wrong into results."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import torch

from evalkit.data import Notes
from evalkit.errors import InputError
from evalkit.training import devices
from evalkit.training.contract import Fit, FitResult, Task
from evalkit.training.dense import Dense
from evalkit.training.loading import USER_ERRORS, describe
from evalkit.training.loop import Network, Stack
from evalkit.training.modules import Modules, build
from evalkit.training.probing import measure_module
from evalkit.training.stacks import CPU_BUDGET, Budget, batch_width, dense_size, form_stacks, layer_sizes
from evalkit.training.work import Tick, Work

_REMOTE_CARD = 16 * 2**30  # a cluster's cards are unknown here; a stack that is too large for one is halved there


def plan(work: Work, fits: Sequence[Fit], notes: Notes, *, remote: bool) -> list[list[int]]:
    if remote:
        budget = Budget.of_card(_REMOTE_CARD) if work.device.startswith("cuda") else CPU_BUDGET
    else:
        budget = devices.budget_for(devices.resolve(work.device))
    if work.kind == "built-in":
        return form_stacks(work, fits, budget, lambda fit: dense_size(work, fit.params))
    return form_stacks(work, fits, budget, lambda fit: measure_module(work, fit, budget, notes))


def run(work: Work, task: Task, tick: Tick) -> list[FitResult]:
    device = devices.resolve(work.device)
    return _without_denormals(lambda tick: _run_or_halve(work, task, device, tick), tick)


def _without_denormals(train: Callable[[Tick], list[FitResult]], tick: Tick) -> list[FitResult]:
    """Train in a new thread that flushes denormal numbers, into which Adam's averages decay, to zero.

    The setting belongs to a thread and to those that it starts, so this reaches all of torch's and not the caller.
    """
    abandoned, share_done = threading.Event(), 0.0

    def note(share: float) -> None:
        nonlocal share_done
        share_done = share
        if abandoned.is_set():
            raise KeyboardInterrupt

    with ThreadPoolExecutor(1, initializer=torch.set_flush_denormal, initargs=(True,)) as pool:
        future = pool.submit(train, note)
        try:
            while not wait([future], timeout=0.1).done:
                tick(share_done)
            return future.result()
        finally:
            abandoned.set()


def _run_or_halve(work: Work, task: Task, device: torch.device, tick: Tick) -> list[FitResult]:
    try:
        return _run_stack(work, task, device, tick)
    except (torch.OutOfMemoryError, MemoryError):
        failure = f"The model does not fit in the memory of {device}. Choose a smaller model or --batch-size."
    except InputError as error:
        failure = str(error)
    except USER_ERRORS as error:
        if work.kind == "built-in":
            raise
        failure = describe(error)
    # Out here the exception no longer holds the stack's memory. Halving also finds the one fit that is at fault.
    if len(task.fits) == 1:
        return [FitResult(task.indices[0], failure=failure)]
    halves = slice(len(task.fits) // 2), slice(len(task.fits) // 2, None)
    return [result for half in halves for result in _run_or_halve(work, task.part(half), device, tick)]


def _run_stack(work: Work, task: Task, device: torch.device, tick: Tick) -> list[FitResult]:
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), torch.no_grad():
        stack = make_stack(work, task, device)
        stack.train(tick)
        return stack.results()


def make_stack(work: Work, task: Task, device: torch.device) -> Stack:
    first = task.fits[0]
    width = batch_width(work, first)
    network: Network
    if work.kind == "built-in":
        network = Dense(layer_sizes(work, first.params), task.fits, width, device)
        chunk_rows = max(width, CPU_BUDGET.step // (len(task.fits) * dense_size(work, first.params).per_row))
    else:
        network, chunk_rows = Modules(work, [build(work, fit) for fit in task.fits], device), 2 * width
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(first.seed)
    return Stack(work, task, network, chunk_rows)
