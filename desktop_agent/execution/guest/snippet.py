"""Run one Python snippet. Usage: snippet.py JOB_DIRECTORY, which has `job.json` and receives `result.json`."""

import ast
import json
import linecache
import os
import shutil
import stat
import sys
import traceback
from typing import Any

_MIN_LAZY_BYTES = 8 << 20
_MAX_PENDING = 500  # each holds a file descriptor
_SPAWN_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork")


class LazyMoves:
    """An overlay copies a file to rename it. Create a placeholder instead, and copy the content only if it is used."""

    def __init__(self) -> None:
        import placeholders  # type: ignore[import-not-found]

        self.make = placeholders.make
        self.root = os.getcwd()
        self.rename = os.rename
        self.pending: dict[str, tuple[int, os.stat_result]] = {}
        self.written: set[str] = set()
        self.is_disabled = False
        os.rename = os.replace = self.move
        sys.addaudithook(self.on_audit_event)

    def move(self, src: Any, dst: Any, **options: Any) -> None:
        if options or self.is_disabled:
            return self.rename(src, dst, **options)
        old, new = (os.path.join(os.path.realpath(head), tail) for head, tail in map(_split_path, (src, dst)))
        status = os.lstat(old)
        if stat.S_ISDIR(status.st_mode) or old in self.pending or old in self.written or os.path.lexists(new):
            self.rename(src, dst)
            if new != old:
                self.pending.pop(new, None)
            self.pending = {_rebase_path(path, old, new): item for path, item in self.pending.items()}
            self.written |= {_rebase_path(path, old, new) for path in self.written}
            return None
        is_in_workspace = all(path.startswith(self.root + os.sep) for path in (old, new))
        is_large_file = stat.S_ISREG(status.st_mode) and status.st_size >= _MIN_LAZY_BYTES
        if not (is_in_workspace and is_large_file and len(self.pending) < _MAX_PENDING):
            self.written.add(new)
            return self.rename(src, dst)
        original = os.open(old, os.O_RDONLY)
        self.make(new, os.path.relpath(old, self.root), status.st_size, status.st_mtime_ns)
        os.unlink(old)
        self.pending[new] = original, status
        return None

    def on_audit_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _SPAWN_EVENTS:
            self.is_disabled = True  # another program could write or read anything
            for path in list(self.pending):
                self.materialize(path)
        elif event in ("open", "os.chmod", "os.utime", "os.truncate", "os.link") and not isinstance(args[0], int):
            path = os.path.realpath(os.fsdecode(args[0]))
            self.materialize(path)
            if event != "open" or args[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.add(path)
        elif event == "os.remove":
            self.pending.pop(os.path.abspath(os.fsdecode(args[0])), None)

    def materialize(self, path: str) -> None:
        if (item := self.pending.pop(path, None)) and os.path.lexists(path):
            original, status = item
            os.chmod(path, 0o600)
            with open(original, "rb") as source, open(path, "wb") as copy:
                shutil.copyfileobj(source, copy)
            os.chmod(path, status.st_mode)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _split_path(path: Any) -> tuple[str, str]:
    return os.path.split(os.path.abspath(os.fsdecode(path)))


def _rebase_path(path: str, old: str, new: str) -> str:
    return new + path[len(old) :] if path == old or path.startswith(old + os.sep) else path


def run(code: str, names: dict[str, Any]) -> Any:
    """Execute `code`, and return the value of its final expression, if it ends with one."""
    linecache.cache["<snippet>"] = (len(code), None, code.splitlines(keepends=True), "<snippet>")
    tree = ast.parse(code, "<snippet>")
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "<snippet>", "exec"), names)
    return eval(compile(ast.Expression(last.value), "<snippet>", "eval"), names) if isinstance(last, ast.Expr) else None


def main() -> None:
    job_directory = sys.argv[1]
    with open(os.path.join(job_directory, "job.json"), encoding="utf-8") as file:
        job = json.load(file)
    if job["overlay"]:
        LazyMoves()
    sys.path.append(os.getcwd())
    try:
        value = run(job["code"], job["names"] | {"__name__": "__main__"})
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != "<snippet>":
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        sys.exit(1)
    try:
        text = json.dumps(value, default=repr)
    except (TypeError, ValueError):
        text = json.dumps(repr(value))
    with open(os.path.join(job_directory, "result.json"), "w", encoding="utf-8") as file:
        file.write(text)


if __name__ == "__main__":
    main()
