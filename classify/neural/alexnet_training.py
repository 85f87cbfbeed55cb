"""Training the patch network. This is the only module that imports PyTorch."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from classify.neural.alexnet_plan import CONVOLUTIONS, AlexNetPlan

WEIGHT_DECAY = 0.05
WARM_UP_SHARE = 0.1
STEPS_PER_RECORD = 20


def forward(
    patches: torch.Tensor,
    weights: list[torch.Tensor],
    biases: list[torch.Tensor],
    drop: Callable[[torch.Tensor], torch.Tensor],
) -> torch.Tensor:
    """Scores (patches, classes) of scaled (patches, channels, side, side). `drop` follows each hidden dense layer."""
    layers = list(zip(weights, biases, strict=True))
    values = patches.contiguous(memory_format=torch.channels_last)
    for (weight, bias), (_, pools) in zip(layers, CONVOLUTIONS, strict=False):
        values = functional.conv2d(values, weight, bias, padding=1).relu()
        if pools:
            values = functional.max_pool2d(values, 3, stride=2, padding=1)
    values = values.flatten(1)
    for weight, bias in layers[len(CONVOLUTIONS) : -1]:
        values = drop(functional.linear(values, weight, bias).relu())
    return functional.linear(values, *layers[-1])


def train(
    patches: np.ndarray, codes: np.ndarray, shapes: list[tuple[int, ...]], plan: AlexNetPlan, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray], list[float]]:
    """Each layer's weights and biases, and the mean loss of every `STEPS_PER_RECORD` steps.

    All chance comes from `rng`, so PyTorch's global generator is neither read nor moved.
    """

    def parameter(values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, requires_grad=True)

    def drop(values: torch.Tensor) -> torch.Tensor:
        return values * torch.from_numpy(rng.random(tuple(values.shape)) >= plan.dropout) / (1 - plan.dropout)

    weights = [parameter(rng.normal(0, math.sqrt(2 / math.prod(shape[1:])), shape)) for shape in shapes]
    biases = [parameter(np.zeros(shape[0])) for shape in shapes]
    adam = torch.optim.AdamW([*weights, *biases], weight_decay=WEIGHT_DECAY, fused=True)
    losses = []
    threads = torch.get_num_threads()
    # Several threads would add up gradients in an order that depends on their number.
    torch.set_num_threads(1)
    try:
        for step in range(plan.steps):
            done = (step + 0.5) / plan.steps
            adam.param_groups[0]["lr"] = plan.rate * min(done / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
            rows = rng.integers(len(patches), size=plan.batch_size)
            batch = torch.from_numpy(_turn(patches[rows]))
            loss = functional.cross_entropy(forward(batch, weights, biases, drop), torch.from_numpy(codes[rows]))
            adam.zero_grad()
            loss.backward()
            adam.step()
            losses.append(loss.item())
    finally:
        torch.set_num_threads(threads)
    history = [float(np.mean(losses[at : at + STEPS_PER_RECORD])) for at in range(0, plan.steps, STEPS_PER_RECORD)]
    return [w.detach().numpy().copy() for w in weights], [b.detach().numpy().copy() for b in biases], history


def _turn(batch: np.ndarray) -> np.ndarray:
    """Give each eighth of a batch one of a square's eight symmetries, since a field has no right way up."""
    parts = [np.rot90(part, turns, (2, 3)) for turns, part in enumerate(np.array_split(batch, 8))]
    return np.concatenate(parts[:4] + [part[..., ::-1] for part in parts[4:]])
