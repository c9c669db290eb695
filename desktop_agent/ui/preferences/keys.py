"""The editor of one API key. The key is stored in the system keyring and never displayed."""

import asyncio
from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit, QWidget

from desktop_agent.config import keystore
from desktop_agent.ui.forms import set_status_text, setting, status_label
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.widgets import button, column, icon_button, label, row


class KeyField(QWidget):
    def __init__(self, page: Page, title: str, variable: str, description: str = "") -> None:
        super().__init__()
        self.page = page
        self.variable = variable
        self._description = description
        self.state = label(description, "muted")
        self.status = status_label()
        self.edit = button(tr("Add key"), self._open_editor)
        self.remove = icon_button("trash-2", tr("{name}: Remove the key", name=title), self._remove)
        self.field = QLineEdit(echoMode=QLineEdit.EchoMode.Password, placeholderText=tr("Paste the key"))
        self.field.setAccessibleName(tr("{name}: Key", name=title))
        self.field.returnPressed.connect(self._save)
        self.editor = QWidget()
        self.editor_rows = column()
        self.editor_rows.addLayout(
            row(self.field, button(tr("Save"), self._save, "primary"), button(tr("Cancel"), self._close_editor))
        )
        self.editor.setLayout(self.editor_rows)
        self.rows = column(setting(title, self.state, self.edit, self.remove), self.editor, self.status, spacing=6)
        self.setLayout(self.rows)
        self.editor.hide()
        self.remove.hide()
        self.reload()

    def get_key_source(self) -> str | None:
        """This method, `store_key` and `delete_key` run in a worker thread."""
        return keystore.get_key_source(self.variable)

    def store_key(self, key: str) -> None:
        keystore.save_key(self.variable, key)

    def delete_key(self) -> None:
        keystore.delete_key(self.variable)

    def reload(self) -> None:
        async def load() -> None:
            self.show_source(await asyncio.to_thread(self.get_key_source))

        self.page.start(load())

    def show_source(self, source: str | None) -> None:
        source_texts = {
            "keyring": tr("The key is saved in this computer's keyring."),
            "variable": tr("The key comes from the variable {name}.", name=self.variable),
        }
        set_status_text(self.state, source_texts.get(source or "", self._description or tr("No key yet.")))
        self.edit.setText(tr("Replace key") if source else tr("Add key"))
        self.edit.setVisible(source != "variable")
        self.remove.setVisible(source == "keyring")

    def on_saved(self) -> None:
        self.reload()

    def _open_editor(self) -> None:
        set_status_text(self.status, "")
        self.editor.show()
        self.field.setFocus()

    def _close_editor(self) -> None:
        self.field.setText("")  # unlike `clear`, this empties the field's own undo too
        self.edit.setFocus()
        self.editor.hide()

    def _save(self) -> None:
        def saved() -> None:
            self._close_editor()
            self.on_saved()

        key = self.field.text()
        self._change(lambda: self.store_key(key), tr("Saved."), saved)

    def _remove(self) -> None:
        self._change(self.delete_key, tr("The key was removed."), self.reload)

    def _change(self, change: Callable[[], None], outcome: str, on_success: Callable[[], None]) -> None:
        async def coroutine() -> str:
            await keystore.run_in_daemon_thread(change)
            return outcome

        set_status_text(self.status, tr("Waiting for the keyring. It may ask for your password."))
        self.page.apply_change(self.status, coroutine(), on_success)
