"""The paper size of the user's region."""

import os
import plistlib
import re
import sys
from pathlib import Path

A4 = (595.3, 841.9)  # points
LETTER = (612.0, 792.0)
# The regions for which Unicode CLDR specifies US Letter.
_LETTER_REGIONS = frozenset({"BZ", "CA", "CL", "CO", "CR", "GT", "MX", "NI", "PA", "PH", "PR", "SV", "US", "VE"})
_LOCALE_NAME_MAX_LENGTH = 85


def get_paper_size() -> tuple[float, float]:
    """Call this in the main process: the worker does not inherit every locale variable."""
    locale_name = _get_locale_name()
    # macOS writes a region that differs from the language's as "en_US@rg=dezzzz".
    match = re.search(r"rg=([a-z]{2})", locale_name) or re.search(r"[_-]([A-Z]{2})\b", locale_name)
    return LETTER if match and match[1].upper() in _LETTER_REGIONS else A4


def _get_locale_name() -> str:
    if sys.platform == "win32":
        import ctypes

        buffer = ctypes.create_unicode_buffer(_LOCALE_NAME_MAX_LENGTH)
        ctypes.windll.kernel32.GetUserDefaultLocaleName(buffer, _LOCALE_NAME_MAX_LENGTH)
        return buffer.value
    preferences_file = Path.home() / "Library/Preferences/.GlobalPreferences.plist"
    if sys.platform == "darwin" and preferences_file.exists():
        return str(plistlib.loads(preferences_file.read_bytes()).get("AppleLocale", ""))
    return os.environ.get("LC_ALL") or os.environ.get("LC_PAPER") or os.environ.get("LANG", "")
