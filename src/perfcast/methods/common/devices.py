"""Where PyTorch computes. This has never run on a GPU: it is tested with stand-ins."""

import multiprocessing
import platform
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from perfcast.support.errors import PerfcastError, optional_import
from perfcast.support.notes import Note
from perfcast.support.options import option

Result = TypeVar("Result")


class GpuFailure(Note):
    """Says why the CPU took over."""


class Device:
    """`auto` is a GPU where there is one, and the CPU from the moment that the GPU fails."""

    def __init__(self, asked: str) -> None:
        check_device(asked)
        self.asked = asked
        self.name = _choose(asked)  # `cpu` or `cuda…`, where the latest work was done
        self.notes: list[Note] = []

    def run(self, compute: Callable[[str], Result]) -> Result:
        """`compute` takes a device's name, and may be called again with `cpu`."""
        if self.name != "cpu":
            try:
                return compute(self.name)
            except PerfcastError:
                raise
            except Exception as error:  # PyTorch has no one class for a GPU that is too old, full or failing
                cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
                if self.asked != "auto":
                    raise PerfcastError(f"{self.name} failed: {cause}. Use {option('device', 'cpu')}.") from error
                self.notes.append(GpuFailure(f"The GPU failed ({cause}), so the CPU did the work."))
                self.name = "cpu"
        return compute("cpu")


def check_device(device: str) -> None:
    """Loads PyTorch only for a GPU that is asked for by name."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise PerfcastError(f"Unknown device {device!r}. Choose from: auto, cpu, cuda, cuda:N.")
    if device.startswith("cuda") and int(device.partition(":")[2] or 0) >= _gpu_count():
        raise PerfcastError(
            f"PyTorch sees {_gpu_count()} GPUs here, so {device} is not available. Use {option('device', 'cpu')}."
        )


def describe_device(name: str) -> str:
    if name != "cpu":
        return str(_cuda().get_device_name(name))
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1].strip() if model else platform.processor() or platform.machine()


def _choose(asked: str) -> str:
    if asked == "auto" and not _has_gpu():
        return "cpu"
    if asked not in ("auto", "cuda"):
        return asked
    # Python ends a child's name with its number, so this machine's workers take the GPUs in turn.
    worker = re.search(r"\d+$", multiprocessing.current_process().name)
    return f"cuda:{(int(worker[0]) - 1) % _gpu_count()}" if worker else "cuda"


def _has_gpu() -> bool:
    try:
        return _gpu_count() > 0
    except PerfcastError:  # no PyTorch, or one that cannot be loaded
        return False


def _gpu_count() -> int:
    return int(_cuda().device_count()) if _cuda().is_available() else 0


def _cuda() -> Any:
    return optional_import("torch", "torch", "A GPU").cuda
