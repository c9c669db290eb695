"""The basic preferences: model, text size, language, and the sender of letters."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPlainTextEdit

from desktop_agent.core.translation import LANGUAGES
from desktop_agent.ui.chat.picker import ModelPicker
from desktop_agent.ui.forms import Group, drop_down, set_status_text, setting, status_label, text_field
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.setup import SetupDialog
from desktop_agent.ui.theme import apply_text_scale
from desktop_agent.ui.widgets import Part, column, set_variant

_FIELD_WIDTH = 280
_ADDRESS_LINE_COUNT = 4


class GeneralPage(Page):
    providers_requested = Signal()
    affects_chats = False

    def build(self) -> list[Part]:
        picker = ModelPicker(self.app_state, self._add_model)
        set_variant(picker.button, "selector")
        text_scales = {90: tr("Small"), 100: tr("Normal"), 115: tr("Large"), 130: tr("Very large")}
        text_scale = drop_down(text_scales, self.settings.text_scale_percent, self._set_text_scale)
        language = drop_down(_list_languages(), self.settings.language, self._set_language)
        self._restart_note = status_label()
        return [
            Group(
                "",
                setting(tr("Model"), tr("It does the thinking. One on this computer keeps your files here."), picker),
                setting(tr("Text size"), "", text_scale),
                column(setting(tr("Language"), "", language), self._restart_note, spacing=6),
            ),
            self._build_sender_group(),
        ]

    def _build_sender_group(self) -> Group:
        name = text_field(tr("Your name"), text=self.settings.user_name)
        name.setFixedWidth(_FIELD_WIDTH)
        name.textChanged.connect(lambda text: self.save(user_name=text.strip() or None))
        address = QPlainTextEdit(self.settings.user_address, tabChangesFocus=True)
        address.setFixedSize(_FIELD_WIDTH, (_ADDRESS_LINE_COUNT + 1) * self.fontMetrics().lineSpacing())
        address.textChanged.connect(lambda: self.save(user_address=address.toPlainText().strip() or None))
        return Group(
            tr("For letters"),
            setting(tr("Your name"), "", name),
            setting(tr("Your address"), tr("As it should appear at the top of a letter."), address),
        )

    def _add_model(self, missing: str) -> None:
        if missing == "key":
            self.providers_requested.emit()
        else:
            self.start(SetupDialog(self.app_state, self, self.providers_requested.emit).add_model())

    def _set_text_scale(self, percent: int) -> None:
        apply_text_scale(percent)
        self.save(text_scale_percent=percent)

    def _set_language(self, code: str) -> None:
        self.save(language=code or None)
        set_status_text(self._restart_note, tr("The language changes the next time you start the app."), "caution")


def _list_languages() -> dict[str, str]:
    options = {"": tr("Same as the system")}
    for code, language in LANGUAGES.items():
        name = language.native_name
        options[code] = name if code == "en" else tr("{language} (machine-translated)", language=name)
    return options
