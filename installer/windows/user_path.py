"""`user_path.py add|remove DIRECTORY` edits the user's PATH. NSIS would cut a long one at 1,024 characters."""

import contextlib
import sys


def update_path(path: str, directory: str, *, add: bool) -> str:
    others = [entry for entry in path.split(";") if entry and entry.rstrip("\\").lower() != directory.lower()]
    return ";".join([*others, directory] if add else others)


if __name__ == "__main__" and sys.platform == "win32":
    import winreg

    with winreg.CreateKeyEx(winreg.HKEY_CURRENT_USER, "Environment", access=winreg.KEY_ALL_ACCESS) as key:
        value = ""
        kind = winreg.REG_EXPAND_SZ
        with contextlib.suppress(FileNotFoundError):
            value, kind = winreg.QueryValueEx(key, "Path")
        winreg.SetValueEx(key, "Path", 0, kind, update_path(value, sys.argv[2], add=sys.argv[1] == "add"))
