"""Confine this process with Landlock and seccomp, then run a command. Usage: landlock.py RULES_JSON COMMAND..."""

import ctypes
import errno
import json
import os
import signal
import struct
import sys

assert sys.platform == "linux"

_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_EXECUTE = 1
_WRITE_FILE = 2
_READ_FILE = 4
_READ_DIR = 8
_TRUNCATE = 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_SYSCALL_NUMBERS = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "unshare": (272, 97),
    "setsid": (112, 157),
    "setpgid": (109, 154),
    "truncate": (76, 45),
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "pidfd_send_signal": (424, 424),
}
_TRUNCATE_ABI = 3
_SCOPE_ABI = 6
_SCOPE_SIGNALS_AND_SOCKETS = 3
_libc = ctypes.CDLL(None, use_errno=True)


def _check_result(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _prctl(option: int, *values: object) -> int:
    padded = [*values, 0, 0, 0, 0][:4]
    return int(_libc.prctl(option, *(ctypes.c_ulong(v) if isinstance(v, int) else v for v in padded)))


def _restrict_files(readable: list[str], writable: list[str]) -> int:
    version = _check_result(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1))
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    attributes = struct.pack("QQQ", handled, 0, _SCOPE_SIGNALS_AND_SOCKETS if version >= _SCOPE_ABI else 0)
    ruleset = _check_result(_libc.syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0))
    for paths, rights in ((readable, _EXECUTE | _READ_FILE | _READ_DIR), (writable, handled & ~_MAKE_DEVICES)):
        for path in filter(os.path.exists, paths):
            descriptor = os.open(path, os.O_PATH)
            allowed = rights if os.path.isdir(path) else rights & _FILE_RIGHTS
            _check_result(_libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0))
    _check_result(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    return version


def _restrict_syscalls(version: int, *, online: bool) -> None:
    column, architecture = _ARCHITECTURES[os.uname().machine]
    load = 0x20
    equals = 0x15
    at_least = 0x35
    mask = 0x54
    return_action = 0x06
    allow = 0x7FFF0000
    fail = 0x50000
    refuse = (return_action, 0, 0, fail | errno.EPERM)
    denied = ["socket", "io_uring_setup", "add_key", "request_key", "keyctl", "shmget", "shmat", "unshare"]
    if version < _TRUNCATE_ABI:
        denied.append("truncate")
    if version < _SCOPE_ABI:
        denied += [name for name in _SYSCALL_NUMBERS if "kill" in name or "sig" in name]
    program = [
        (load, 0, 0, 4),
        (equals, 1, 0, architecture),
        refuse,
        (load, 0, 0, 0),
        (at_least, 0, 1, 1 << 30),
        refuse,
    ]
    if online:  # IPv4 and IPv6 only, since a socket file could lead out of the sandbox
        program += [
            (equals, 0, 5, _SYSCALL_NUMBERS["socket"][column]),
            (load, 0, 0, 16),
            (equals, 2, 0, 2),
            (equals, 1, 0, 10),
        ]
        program += [refuse, (return_action, 0, 0, allow)]
    for name in denied:
        program += [(equals, 0, 1, _SYSCALL_NUMBERS[name][column]), refuse]
    for name in ("setsid", "setpgid"):  # fake success, so that no process leaves the killable group
        program += [(equals, 0, 1, _SYSCALL_NUMBERS[name][column]), (return_action, 0, 0, fail)]
    # A datagram pair could still send to a socket file, so only stream pairs are allowed.
    program += [
        (equals, 0, 4, _SYSCALL_NUMBERS["socketpair"][column]),
        (load, 0, 0, 24),
        (mask, 0, 0, 0xF),
        (equals, 1, 0, 1),
    ]
    program += [refuse, (return_action, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    _check_result(_prctl(22, 2, struct.pack("HP", len(program), ctypes.addressof(code))))


def _drop_capabilities() -> None:
    for capability in range(64):
        _prctl(24, capability)  # fails unless root; other users have none to drop
    _check_result(_libc.capset(ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), bytes(24)))


def main() -> None:
    rules = json.loads(sys.argv[1])
    command = sys.argv[2:]
    # This process stays outside, to end the whole group if the app dies.
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
    _prctl(1, int(signal.SIGTERM))
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os._exit(128 - status if status < 0 else status)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    _check_result(_prctl(38, 1))
    _drop_capabilities()
    _restrict_syscalls(_restrict_files(rules["read"], rules["write"]), online=rules["online"])
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
