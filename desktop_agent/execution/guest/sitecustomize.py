"""Loaded by every Python in an overlay, where renaming a lower-layer directory fails with EXDEV."""

import errno
import os
from typing import Any

_rename = os.rename


def _rename_with_fallback(src: Any, dst: Any, **options: Any) -> None:
    try:
        _rename(src, dst, **options)
    except OSError as error:
        if error.errno != errno.EXDEV or options or not os.path.isdir(src) or os.path.islink(src):
            raise
        if os.stat(src).st_dev != os.stat(os.path.dirname(os.path.abspath(dst))).st_dev:
            raise
        if os.path.isdir(dst):
            os.rmdir(dst)
        os.mkdir(dst)
        os.chmod(dst, os.stat(src).st_mode)
        for name in os.listdir(src):
            os.rename(os.path.join(src, name), os.path.join(dst, name))
        os.rmdir(src)


if __name__ == "sitecustomize":
    os.rename = os.replace = _rename_with_fallback
