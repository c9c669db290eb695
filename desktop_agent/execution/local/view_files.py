"""Writing a draft's nodes as real files, and scanning what a command left."""

import os
import stat
from collections.abc import Iterator

from desktop_agent.core.changes import Node, join_path
from desktop_agent.workspace.disk import copy_content, set_mode
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.platforms import native


def materialize_node(draft: Draft, node: Node, real_path: str) -> os.stat_result:
    """Create `node` at `real_path`, and return the status of the result."""
    if node.kind == "folder":
        os.mkdir(real_path)
        os.chmod(real_path, node.mode | 0o700)
    elif node.target is not None:
        os.symlink(node.target, real_path)
        if os.utime in os.supports_follow_symlinks:
            os.utime(real_path, ns=(node.mtime_ns, node.mtime_ns), follow_symlinks=False)
    else:
        copy_content(draft.get_content_path(node), real_path)
        os.utime(real_path, ns=(node.mtime_ns, node.mtime_ns))
        status = os.lstat(real_path)
        if stat.S_IMODE(status.st_mode) == node.mode:  # Most files have the default mode and need no chmod call.
            return status
        set_mode(real_path, node.mode)
    return os.lstat(real_path)


def scan_tree(real_root: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield everything below `real_root`, parents first, with paths that start with `prefix`."""
    if os.path.islink(real_root):
        raise NotADirectoryError("The command replaced the folder itself with a link.")
    queue = [(prefix, native.to_native_root(real_root))]
    for directory, real_directory in queue:
        if not os.access(real_directory, os.R_OK | os.X_OK):
            os.chmod(real_directory, 0o700)
        with os.scandir(real_directory) as entries:
            for entry in entries:
                yield (path := join_path(directory, entry.name)), entry
                if entry.is_dir(follow_symlinks=False):
                    queue.append((path, entry.path))
