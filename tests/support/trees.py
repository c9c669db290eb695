import os
import stat

from desktop_agent import call


def write_files(directory, files):
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data.encode() if isinstance(data, str) else data)


def read_texts(directory):
    return {p.relative_to(directory).as_posix(): p.read_text("utf-8") for p in directory.rglob("*") if p.is_file()}


def take_snapshot(directory, *, times=True):
    """Map each path to its mode and its content or link target, and to a file's mtime if `times` is true."""
    entries = {}
    for parent, subdirectories, files in os.walk(directory):
        for path in (os.path.join(parent, name) for name in subdirectories + files):
            status = os.lstat(path)
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    state = (status.st_mode, file.read(), status.st_mtime_ns if times else 0)
            else:
                state = (status.st_mode, os.readlink(path) if os.path.islink(path) else None)
            entries[os.path.relpath(path, directory).replace(os.sep, "/")] = state
    return entries


def create_placeholder(path, size=50_000_000):
    """Create a sparse file, as sync clients do for a file that is stored only online."""
    with open(path, "wb") as file:
        file.truncate(size)


def write(path, content="x"):
    return call("write_file", path=path, content=content)


def delete(path):
    return call("delete_file", path=path)


def move(source, destination):
    return call("move_file", source=source, destination=destination)


def shell(command, **arguments):
    return call("execute_command", command=command, **arguments)


def python(code):
    return call("execute_code", code=code)


def script(code):
    return call("run_script", code=code)


def block(code):
    return f"```python\n{code}\n```"


class ScriptedApprover:
    """Return `answers` in order, repeating the last one, and record the requests."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        return answer(request) if callable(answer) else answer
