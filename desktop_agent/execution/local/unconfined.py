"""The rules for commands where there is no sandbox."""

import os
import re
import shlex
import shutil
from pathlib import PureWindowsPath

from desktop_agent.core.errors import ToolError

_DENIED_PROGRAM = re.compile(
    r"(rm|rmdir|unlink|shred|dd|mkfs.*|format|del|erase|diskpart|reg|shutdown|reboot|kill|pkill|killall|taskkill"
    r"|sudo|su|doas|pkexec|runas|chroot|nsenter|unshare|docker|podman|crontab|at|systemctl|systemd-run|launchctl"
    r"|schtasks|curl|wget|nc|ncat|netcat|socat|ssh|scp|sftp|rsync|ftp|telnet|certutil|bitsadmin"
    r"|py|pythonw?|pypy|pip|uvx?|perl|ruby|node|nodejs|npx|npm|deno|bun|php|lua|tclsh|[gmn]?awk|osascript|busybox"
    r"|(ba|da|z|k|c|tc|fi|a|rba)?sh|cmd|powershell|pwsh|wsl|[cw]script|mshta|rundll32"
    r"|env|xargs|nohup|nice|ionice|timeout|time|setsid|stdbuf|watch|script|flock|strace|taskset|chrt|prlimit|setpriv"
    r"|parallel|make|open|xdg-open|start|ld-linux.*|ld)[\d.]*"
)
_DENIED_OPTION = re.compile(r"-(exec|execdir|ok|okdir|delete)|--(to-command|checkpoint-action|use-compress-program).*")


def parse_command(command: str) -> list[str]:
    """Return the argv of `command` for execution without a shell, or raise `ToolError`."""
    try:
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        lexer.commenters = ""
        lexer.escape = "" if os.name == "nt" else lexer.escape
        argv = list(lexer)
    except ValueError as error:
        raise ToolError(f"The command cannot be read: {error}.") from error
    if not argv or any(argument and not argument.strip(lexer.punctuation_chars) for argument in argv):
        raise ToolError("There is no shell here: give one program and its arguments, without | > ; or &.")
    program = shutil.which(argv[0]) if os.path.isabs(argv[0]) or not re.search(r"[/\\]", argv[0]) else None
    for path in (argv[0], os.path.realpath(program or argv[0])):
        name = PureWindowsPath(path).name.lower().removesuffix(".exe")
        if _DENIED_PROGRAM.fullmatch(name) or name.endswith((".bat", ".cmd", ".ps1")):
            raise ToolError(f"{name} is not allowed without a sandbox. Use the file tools.")
    if program is None:
        raise ToolError(f"{argv[0]} is not an installed program.")
    if option := next(filter(_DENIED_OPTION.fullmatch, argv[1:]), None):
        raise ToolError(f"{option} is not allowed without a sandbox. Use the file tools.")
    return [program, *argv[1:]]
