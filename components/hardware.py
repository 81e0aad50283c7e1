"""The device to compute on, and the settings that make it fast."""

import ctypes
import platform

import psutil
import torch

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4


def best_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def usable_cores() -> int:
    """What this process may use: PyTorch's own count, which honours OMP_NUM_THREADS and the affinity mask."""
    return torch.get_num_threads()


def system_metrics(device: torch.device) -> dict[str, float]:
    """Of this machine, under the names that MLflow gives them."""
    memory = psutil.virtual_memory()
    gpu = {"gpu_0_memory_usage_megabytes": torch.cuda.memory_reserved(device) / 1e6} if device.type == "cuda" else {}
    return gpu | {
        "cpu_utilization_percentage": psutil.cpu_percent(),
        "system_memory_usage_megabytes": memory.used / 1e6,
        "system_memory_usage_percentage": memory.percent,
    }


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default each step's activations go back to the kernel and are zeroed anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
        # Other threads' arenas are 64 MB heaps, which are unmapped once empty unless this much is kept.
        mallopt(_M_TOP_PAD, 64 << 20)
