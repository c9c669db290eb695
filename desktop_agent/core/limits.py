"""Resource limits for one command or snippet."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ResourceLimits:
    """Zero disables the memory, CPU and disk limits. `cpu_percent` is a share of `timeout_seconds` on one core."""

    memory_mb: int = 2048
    cpu_percent: int = 0
    timeout_seconds: float = 120
    max_processes: int = 256
    max_open_files: int = 1024
    disk_write_mb: int = 4096
    network_enabled: bool | None = None  # False keeps commands offline; otherwise `network` decides

    @classmethod
    def standard(cls) -> ResourceLimits:
        return cls()

    @classmethod
    def minimal(cls) -> ResourceLimits:
        return cls(128, 50, 30, 5, 50, 10, network_enabled=False)
