"""The one training loop: seeded, resumable, on CPU or GPU, alone or under ``torchrun``."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.distributed as distributed
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

Arrays = Mapping[str, np.ndarray]
Tensors = dict[str, Tensor]
Draw = Callable[[np.random.Generator, int], Arrays]
"""Draws a batch of that size, using no other randomness than the generator's."""
Loss = Callable[[nn.Module, Tensors], Tensor]


@dataclass(frozen=True)
class Plan:
    epochs: int
    steps: int
    """Per epoch."""
    batch_size: int
    """Over all processes."""
    learning_rate: float
    weight_decay: float = 0.0
    schedule: str = "cosine"
    """Or "constant", or "plateau", which needs a validation loss."""
    seed: int = 0
    loaders: int = 0
    """Processes that draw batches."""
    compiled: bool = False
    """Compile the network and compute in bfloat16. It takes a minute or two, and pays on a GPU."""


class Checkpoint(NamedTuple):
    path: Path
    key: str
    """A digest of the data and the code. A file that was saved under another key, or plan, is not resumed."""


def device() -> torch.device:
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")


def is_leader() -> bool:
    """Whether this process is the one that writes files."""
    return int(os.environ.get("RANK", 0)) == 0


def to_tensors(arrays: Mapping[str, np.ndarray | Tensor], target: torch.device) -> Tensors:
    return {name: torch.as_tensor(array).to(target) for name, array in arrays.items()}


class _Batches(Dataset[Arrays]):
    """Each batch has a seed of its own, so a resumed run draws what an unbroken one would."""

    def __init__(self, draw: Draw, size: int, seed: tuple[int, ...]) -> None:
        self._draw, self._size, self._seed = draw, size, seed

    def __getitem__(self, step: int) -> Arrays:
        return self._draw(np.random.default_rng((*self._seed, step)), self._size)


def fit(
    model: nn.Module,
    draw: Draw,
    loss: Loss,
    plan: Plan,
    name: str,
    checkpoint: Checkpoint | None = None,
    validation_loss: Callable[[nn.Module], float] | None = None,
) -> None:
    """Train the parameters that require gradients. Resumes after the last epoch that ``checkpoint`` holds."""
    target, rank, processes = device(), int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    model.to(target, memory_format=torch.channels_last if plan.compiled else torch.contiguous_format)  # type: ignore[call-overload]
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, plan.learning_rate, weight_decay=plan.weight_decay, fused=True)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimizer, factor=0.5, patience=1, min_lr=plan.learning_rate / 100
    )
    parts: dict[str, nn.Module | torch.optim.Optimizer | torch.optim.lr_scheduler.ReduceLROnPlateau]
    parts = {"model": model, "optimizer": optimizer, "plateau": plateau}
    done = 0
    if checkpoint and checkpoint.path.exists():
        saved = torch.load(checkpoint.path, map_location=target)
        if saved["plan"] == _identity(plan, model, checkpoint):
            done = saved["epochs"]
            for key, part in parts.items():
                part.load_state_dict(saved[key])
    wrapped = model
    if processes > 1:
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if target.type == "cuda" else "gloo")
        # Only the leader's machine is sure to have the checkpoint.
        state = [done, optimizer.state_dict(), plateau.state_dict()]
        distributed.broadcast_object_list(state)
        done = state[0]  # type: ignore[assignment]
        optimizer.load_state_dict(state[1])  # type: ignore[arg-type]
        plateau.load_state_dict(state[2])  # type: ignore[arg-type]
        wrapped = nn.parallel.DistributedDataParallel(model)

    if plan.compiled:
        wrapped = torch.compile(wrapped, mode="reduce-overhead")  # type: ignore[assignment]

    total = plan.epochs * plan.steps
    batches = _Batches(draw, max(1, plan.batch_size // processes), (plan.seed, rank))
    steps = range(done * plan.steps, total)
    loader = DataLoader(batches, batch_size=None, sampler=steps, num_workers=plan.loaders)
    with tqdm(loader, name, total, initial=steps.start, disable=None if rank == 0 else True, leave=False) as bar:
        for step, batch in enumerate(bar, steps.start):
            if step % plan.steps == 0:
                torch.manual_seed(hash((plan.seed, rank, step)))
                wrapped.train()
            if plan.schedule == "cosine":
                warm_up = min(1, 20 * (step + 1) / total)
                optimizer.param_groups[0]["lr"] = (
                    plan.learning_rate * warm_up * (1 + math.cos(math.pi * step / total)) / 2
                )
            optimizer.zero_grad()
            with torch.autocast(target.type, torch.bfloat16, enabled=plan.compiled):
                value = loss(wrapped, to_tensors(batch, target))
            value.backward()
            optimizer.step()
            if (step + 1) % plan.steps:
                continue
            bar.set_postfix(loss=f"{value.item():.4f}")
            if plan.schedule == "plateau" and validation_loss:
                measured = torch.tensor(validation_loss(model), device=target)
                if processes > 1:
                    distributed.broadcast(measured, 0)
                plateau.step(measured.item())
            if checkpoint and rank == 0:
                progress = {"plan": _identity(plan, model, checkpoint), "epochs": (step + 1) // plan.steps}
                torch.save(
                    progress | {key: part.state_dict() for key, part in parts.items()},
                    checkpoint.path.with_suffix(".part"),
                )
                checkpoint.path.with_suffix(".part").replace(checkpoint.path)
    model.to(memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def _identity(plan: Plan, model: nn.Module, checkpoint: Checkpoint) -> str:
    return repr(({**vars(plan), "loaders": None}, model, checkpoint.key))


@torch.no_grad()
def predict(
    model: nn.Module,
    forward: Callable[[nn.Module, Tensors], Tensor],
    take: Callable[[slice], Arrays],
    count: int,
    step: int = 256,
) -> np.ndarray:
    """``forward`` over ``count`` samples, of which ``take`` gives any slice."""
    model.eval()
    target = next(model.parameters()).device
    parts = [forward(model, to_tensors(take(slice(at, at + step)), target)).cpu() for at in range(0, count, step)]
    return torch.cat(parts).numpy()
