"""Where PyTorch computes."""

import platform
import re
from importlib.util import find_spec
from pathlib import Path

from perfcast.support.errors import PerfcastError, optional_import
from perfcast.support.options import option

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD and WSL


def choose_device(device: str) -> str:
    """`cpu` or `cuda…`. Without a GPU driver, `auto` does not wait for PyTorch to load."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise PerfcastError(f"Unknown device {device!r}. Choose from: auto, cpu, cuda, cuda:N.")
    if device == "auto":
        may_have_gpu = platform.system() == "Windows" or any(Path(driver).exists() for driver in _GPU_DRIVERS)
        return "cuda" if may_have_gpu and find_spec("torch") and _gpu_count() else "cpu"
    if device != "cpu" and int(device.partition(":")[2] or 0) >= _gpu_count():
        raise PerfcastError(
            f"PyTorch sees {_gpu_count()} GPUs here, so {device} is not available. Use {option('device', 'cpu')}."
        )
    return device


def describe_device(device: str) -> str:
    chosen = choose_device(device)
    if chosen != "cpu":
        return str(optional_import("torch", "torch", "A GPU").cuda.get_device_name(chosen))
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return model[1].strip() if model else platform.processor() or platform.machine()


def _gpu_count() -> int:
    cuda = optional_import("torch", "torch", "A GPU").cuda
    return int(cuda.device_count()) if cuda.is_available() else 0
