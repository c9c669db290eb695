"""The memory, processor and GPUs of this computer. The functions block."""

import os
import platform
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Literal

from desktop_agent.core.job_object import NO_CONSOLE_WINDOW

GpuVendor = Literal["nvidia", "amd"]
LARGE_MEMORY_BYTES = 15e9  # a computer that is sold with 16 GB reports less
_UNIFIED_MEMORY_GPU_FRACTION = 2 / 3


def get_total_memory() -> int:
    import psutil

    return psutil.virtual_memory().total


def get_core_count() -> int:
    import psutil

    return psutil.cpu_count(logical=False) or 1


def get_gpu_memory() -> int:
    """In bytes, for an NVIDIA GPU or Apple silicon; otherwise 0."""
    if sys.platform == "darwin" and platform.machine() == "arm64":
        return int(get_total_memory() * _UNIFIED_MEMORY_GPU_FRACTION)
    return _query_nvidia_memory()


def detect_gpu_vendors() -> frozenset[GpuVendor]:
    """The vendors whose compute driver is installed."""
    driver_files: dict[GpuVendor, list[Path]] = {
        "nvidia": [Path("/proc/driver/nvidia"), Path("/usr/lib/wsl/lib/libcuda.so.1")],
        "amd": [Path("/dev/kfd")],
    }
    if sys.platform == "win32":
        system_directory = Path(os.environ.get("SYSTEMROOT", "C:/Windows")) / "System32"
        driver_files = {
            "nvidia": [system_directory / "nvcuda.dll"],
            "amd": list(system_directory.glob("amdhip64*.dll")),
        }
    return frozenset(vendor for vendor, paths in driver_files.items() if any(path.exists() for path in paths))


@cache
def _query_nvidia_memory() -> int:
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        output = subprocess.check_output(command, timeout=5, stderr=subprocess.DEVNULL, creationflags=NO_CONSOLE_WINDOW)
        return sum(int(mebibytes) for mebibytes in output.split()) << 20
    except OSError, subprocess.SubprocessError, ValueError:
        return 0
