"""A machine's copy of the workspace: apply a pack to it, and report what a command changed."""

from __future__ import annotations

import os
import stat

from .. import placeholders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .pack import Reader, Writer

    Scan = dict[str, os.stat_result]


class Tree:
    def __init__(self, root: str, state_directory: str) -> None:
        self._root = root
        self._stash_directory = f"{state_directory}/aside"
        self._digest_log = f"{state_directory}/digests"
        if os.path.islink(root):
            os.unlink(root)
        os.makedirs(root, exist_ok=True)

    def apply(self, record: list[Any], reader: Reader) -> None:
        """Make the record's path match `record`, replacing whatever is there."""
        kind, path, *fields = record
        absolute_path = f"{self._root}/{path}"
        if kind == "keep":  # its content is reused at another path
            os.makedirs(self._stash_directory, exist_ok=True)
            _move(absolute_path, f"{self._stash_directory}/{fields[0]}")
            return
        if kind != "folder" or os.path.islink(absolute_path) or not os.path.isdir(absolute_path):
            _remove(absolute_path)
        if kind == "folder":
            os.makedirs(absolute_path, exist_ok=True)
            os.chmod(absolute_path, fields[0] | 0o700)
        elif kind == "link":
            os.symlink(fields[0], absolute_path)
        elif kind == "stand-in":
            placeholders.make(absolute_path, path, *fields)
        elif kind in ("file", "kept"):
            mode, mtime_ns, *kept = fields
            if kept:
                index, digest = kept
                _move(f"{self._stash_directory}/{index}", absolute_path)
            else:
                with open(absolute_path, "wb") as file:
                    digest = reader.content(file.write)
            os.chmod(absolute_path, mode)
            os.utime(absolute_path, ns=(mtime_ns, mtime_ns))
            self._record_digest(os.lstat(absolute_path), digest)

    def scan(self) -> Scan:
        """Stat every path, parents first."""
        entries_by_path: Scan = {}
        directories = [""] if os.path.isdir(self._root) else []
        for directory in directories:
            absolute_path = f"{self._root}/{directory}"
            if (mode := os.stat(absolute_path).st_mode) & stat.S_IRWXU != stat.S_IRWXU:
                os.chmod(absolute_path, mode | 0o700)
            with os.scandir(absolute_path) as entries:
                for entry in entries:
                    status = entries_by_path[directory + entry.name] = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        directories.append(f"{directory}{entry.name}/")
        return entries_by_path

    def growth(self, before: Scan) -> int:
        """The bytes in files that are new or rewritten."""
        old = {_get_identity(status) for status in before.values()}
        files = (status for status in self.scan().values() if stat.S_ISREG(status.st_mode))
        return sum(status.st_size for status in files if _get_identity(status) not in old)

    def report(self, before: Scan, writer: Writer, *, with_content: bool) -> None:
        after = self.scan()
        for path in before.keys() - after.keys():
            writer.record("gone", path)
        changed = [
            path for path in after if path not in before or _get_signature(before[path]) != _get_signature(after[path])
        ]
        # A file that has only moved, or has only been touched, is named by the path that it had.
        sources = {
            _get_identity(status): path
            for path, status in (before.items() if changed else ())
            if path not in after or _get_identity(after[path]) != _get_identity(status)
        }
        digests = self._load_digests() if changed and with_content else {}
        for path in changed:
            status = after[path]
            absolute_path = f"{self._root}/{path}"
            mode = stat.S_IMODE(status.st_mode)
            if not with_content:
                writer.record("dirty", path)
            elif stat.S_ISDIR(status.st_mode):
                writer.record("folder", path, mode, status.st_mtime_ns)
            elif stat.S_ISLNK(status.st_mode):
                writer.record("link", path, os.readlink(absolute_path))
            elif not stat.S_ISREG(status.st_mode):
                writer.record("special", path)
            else:
                is_same_file = path in before and _get_identity(before[path]) == _get_identity(status)
                source = path if is_same_file else sources.pop(_get_identity(status), None)
                known_digest = (
                    digests.get(str(status.st_ino)) if source and before[source].st_mode == status.st_mode else None
                )
                if not mode & stat.S_IRUSR:
                    os.chmod(absolute_path, mode | stat.S_IRUSR)
                self._report_file(path, status, source, known_digest, writer)
                if not mode & stat.S_IRUSR:
                    os.chmod(absolute_path, mode)

    def _report_file(
        self, path: str, status: os.stat_result, source: str | None, known_digest: str | None, writer: Writer
    ) -> None:
        absolute_path = f"{self._root}/{path}"
        mode = stat.S_IMODE(status.st_mode)
        if status.st_size >= placeholders.MIN_SIZE and (origin := placeholders.identify(absolute_path)):
            writer.record("moved", path, origin, mode)
        elif known_digest and known_digest == _hash_file(absolute_path):
            writer.record("moved", path, source, 0)
        else:
            writer.record("file", path, mode, status.st_mtime_ns)
            with open(absolute_path, "rb") as file:
                self._record_digest(status, writer.content(file))

    def _record_digest(self, status: os.stat_result, digest: str) -> None:
        with open(self._digest_log, "a") as file:
            file.write(f"{status.st_ino} {digest}\n")

    def _load_digests(self) -> dict[str, str]:
        if not os.path.exists(self._digest_log):
            return {}
        with open(self._digest_log) as file:
            return dict(line.split() for line in file)


def _get_identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _get_signature(status: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ctime_ns, *_get_identity(status)


def _hash_file(absolute_path: str) -> str:
    import hashlib

    hasher = hashlib.sha256()
    with open(absolute_path, "rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def _move(source: str, target: str) -> None:
    import shutil

    os.chmod(source, 0o600)
    shutil.move(source, target)


def _remove(absolute_path: str) -> None:
    if os.path.isdir(absolute_path) and not os.path.islink(absolute_path):
        import shutil

        shutil.rmtree(absolute_path)
    elif os.path.lexists(absolute_path):
        os.unlink(absolute_path)
