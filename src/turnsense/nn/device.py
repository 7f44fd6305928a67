"""Device selection, mixed precision and seeding."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch
from torch import nn

from turnsense.config import Device
from turnsense.errors import InputError


def select_device(name: Device) -> torch.device:
    """Return the device called `name`. `auto` is CUDA where available, and otherwise the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not getattr(torch, name).is_available():
        raise InputError(
            f"The device {name} is not available to torch {torch.__version__}. "
            "Install a build of torch that supports it, or use --device cpu."
        )
    return torch.device(name)


@contextmanager
def use_device(device: torch.device, seed: int) -> Iterator[None]:
    """Create tensors on `device` with a seeded generator, and restore the caller's generator afterwards."""
    # The default-device mode intercepts every torch call, so the CPU runs without it.
    is_cuda = device.type == "cuda"
    with torch.random.fork_rng([0] * is_cuda), nullcontext() if device.type == "cpu" else device:
        set_seed(seed)
        yield


@contextmanager
def move_to_cpu(module: nn.Module) -> Iterator[None]:
    """Hold `module` on the CPU for the block, so that an export has no device in it."""
    device = torch.get_default_device()
    try:
        with nullcontext() if device.type == "cpu" else torch.device("cpu"):
            module.cpu()
            yield
    finally:
        module.to(device)


def set_seed(seed: int) -> None:
    if torch.get_default_device().type == "cpu":
        torch.default_generator.manual_seed(seed)  # torch.manual_seed also visits every other backend
    else:
        torch.manual_seed(seed)


def create_autocast_context() -> torch.autocast:
    """Compute in bfloat16 on a CPU that supports it. Emulated, it is slower than float32."""
    is_enabled = torch.get_default_device().type == "cpu" and _has_bfloat16()
    return torch.autocast("cpu", torch.bfloat16, enabled=is_enabled)


@cache
def _has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
