"""Windows job objects, which terminate a process tree even after its root has exited."""

import subprocess
import sys

# `creationflags` for every child process. Without it, a console program started by the window opens a console.
NO_CONSOLE_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _EXTENDED_LIMIT_INFORMATION = 9
    _LIMIT_KILL_ON_JOB_CLOSE = 0x2000
    _PROCESS_SET_QUOTA = 0x100
    _PROCESS_TERMINATE = 0x1

    class _ExtendedLimits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with its nested structures flattened."""

        _fields_ = (
            ("user_time_limits", ctypes.c_int64 * 2),
            ("limit_flags", wintypes.DWORD),
            ("working_set_sizes", ctypes.c_size_t * 2),
            ("active_process_limit", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("priority_and_scheduling_classes", wintypes.DWORD * 2),
            ("io_counters", ctypes.c_uint64 * 6),
            ("memory_limits_and_peaks", ctypes.c_size_t * 4),
        )

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateJobObjectW.restype = wintypes.HANDLE
    _kernel32.OpenProcess.restype = wintypes.HANDLE

    def _check_result(result: int | None) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    class JobObject:
        """Terminates its processes and their descendants on `close`, or when the creating process ends in any way."""

        def __init__(self) -> None:
            self._handle = wintypes.HANDLE(_check_result(_kernel32.CreateJobObjectW(None, None)))
            limits = _ExtendedLimits(limit_flags=_LIMIT_KILL_ON_JOB_CLOSE)
            _check_result(
                _kernel32.SetInformationJobObject(
                    self._handle, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
                )
            )

        def assign_process(self, pid: int) -> None:
            """Children that process `pid` has already started stay outside the job."""
            access = _PROCESS_SET_QUOTA | _PROCESS_TERMINATE
            process = wintypes.HANDLE(_check_result(_kernel32.OpenProcess(access, 0, pid)))
            try:
                _check_result(_kernel32.AssignProcessToJobObject(self._handle, process))
            finally:
                _kernel32.CloseHandle(process)

        def close(self) -> None:
            handle = self._handle
            self._handle = wintypes.HANDLE()
            if handle:
                _kernel32.CloseHandle(handle)
