"""A trial step of the user's module, which tells its size and whether it can be stacked."""

import warnings
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from evalkit.data import Notes
from evalkit.training.contract import Fit
from evalkit.training.loading import USER_ERRORS
from evalkit.training.modules import Modules, build
from evalkit.training.stacks import Budget, Size, batch_width
from evalkit.training.work import Work

_ROWS = 3


def measure_module(work: Work, fit: Fit, budget: Budget, notes: Notes) -> Size | None:
    """None for a module that fails even alone: its fits will say how."""
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        try:
            module = build(work, fit)
            size = _size(work, module, notes)
        except USER_ERRORS:
            return None
        too_large = 2 * size.step(batch_width(work, fit)) > budget.step
        obstacle = "it is too large to gain from stacking" if too_large else _obstacle(work, fit, module)
    if obstacle:
        notes.remark(f"{work.recipe.name} is trained fit by fit, because {obstacle}.")
    return replace(size, stackable=not obstacle)


def _trial_step(work: Work, modules: list[nn.Module]) -> Tensor:
    network = Modules(work, modules, torch.device("cpu"))
    features = torch.zeros(len(modules), _ROWS, work.encoded.width)  # zero is a valid index, too
    network.backward(network.forward(features, np.full(len(modules), _ROWS)))
    return network.predict(features)


def _size(work: Work, module: nn.Module, notes: Notes) -> Size:
    saved: dict[int, int] = {}

    def count(tensor: Tensor) -> Tensor:
        saved[tensor.data_ptr()] = tensor.nbytes
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
        outputs = _trial_step(work, [module])
    *_, last = module.modules()
    is_softmax = bool((outputs > 0).all()) and torch.allclose(outputs.sum(1), torch.ones(()))
    if work.dataset.classes and (is_softmax or (isinstance(module, nn.Sequential) and isinstance(last, nn.Sigmoid))):
        notes.warn(
            "probability_outputs",
            f"{work.recipe.name} seems to return probabilities, but its outputs are read as logits, which slows "
            "learning and spoils log_loss. Remove its last softmax or sigmoid.",
        )
    own = {tensor.data_ptr(): tensor.nbytes for tensor in (*module.parameters(), *module.buffers())}
    return Size(sum(own.values()), sum(size for place, size in saved.items() if place not in own) // _ROWS + 4)


def _obstacle(work: Work, fit: Fit, module: nn.Module) -> str:
    if any(isinstance(value, Tensor | np.ndarray) for part in module.modules() for value in vars(part).values()):
        return "it holds a tensor that is neither a parameter nor a buffer"
    try:
        _trial_step(work, [build(work, fit), build(work, replace(fit, seed=fit.seed + 1))])
    except USER_ERRORS:
        return "torch.func.vmap cannot stack it"
    return ""
