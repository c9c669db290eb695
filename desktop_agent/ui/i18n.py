"""The window's language. `scripts/strings.py` collects the text arguments of `tr` and `tr_plural`: pass literals."""

import contextlib

from PySide6.QtCore import QCoreApplication, QLibraryInfo, QLocale, QTranslator

from desktop_agent.config import get_resource_path, read_settings
from desktop_agent.core.errors import AgentError
from desktop_agent.core.translation import ENGLISH, LANGUAGES, Catalog, TextKind

_catalog = ENGLISH


def get_catalog() -> Catalog:
    return _catalog


def tr(text: str, /, **values: object) -> str:
    """`tr("Delete {name}?", name=name)`: `values` are substituted after `text` is translated."""
    return _catalog.tr(text, **values)


def tr_plural(singular: str, plural: str, /, count: int, **values: object) -> str:
    """`tr_plural("{count:,} file", "{count:,} files", 3)`."""
    return _catalog.tr_plural(singular, plural, count, **values)


def translate_message(message: object, kind: TextKind = "message") -> str:
    """Translate text that the library wrote in English."""
    return _catalog.translate_message(str(message), kind)


def translate_reason(reason: str) -> str:
    """Translate the reason or the doubts of a record, which may also be an error message."""
    return translate_message(translate_message(reason, "phrase"))


def load_translation(app: QCoreApplication) -> None:
    """Activate the saved language, or else the system's, for the window and for Qt's own dialogs and menus."""
    global _catalog
    code = _get_language_code()
    if not QLocale.system().name().startswith(code):
        QLocale.setDefault(QLocale(code))  # for the names of months and weekdays
    if code == "en":
        _catalog = ENGLISH
        return
    _catalog = Catalog.load_file(get_resource_path(f"translations/{code}.json"))
    translator = QTranslator(app)
    if translator.load(f"qtbase_{code}", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)):
        app.installTranslator(translator)


def _get_language_code() -> str:
    codes = [tag.partition("-")[0] for tag in QLocale.system().uiLanguages()]
    with contextlib.suppress(AgentError):  # the window reports unreadable settings once it is open
        codes.insert(0, read_settings().language)
    return next((code for code in codes if code in LANGUAGES), "en")
