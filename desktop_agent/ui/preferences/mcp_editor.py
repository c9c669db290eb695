"""Adding or editing an MCP server. It shows what would be started before anything is."""

from PySide6.QtWidgets import QDialog, QLineEdit, QPlainTextEdit, QTabWidget, QWidget
from shiboken6 import isValid

from desktop_agent.api import mcp
from desktop_agent.config import keystore
from desktop_agent.core import formatting
from desktop_agent.core.errors import AgentError
from desktop_agent.ui.forms import set_status_text, status_label
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.widgets import button, code_box, column, label, row


class ServerEditor(QDialog):
    def __init__(self, page: Page, editing: mcp.Server | None = None) -> None:
        super().__init__(page)
        self._editing = editing
        self.saved: list[mcp.Server] = []
        title = tr("Edit {name}", name=editing.name) if editing else tr("Add a server")
        self.setWindowTitle(title)
        self.resize(600, 480)
        self.name = QLineEdit(placeholderText=tr("For example: Clock"))
        self.target = QLineEdit(placeholderText=tr("For example: uvx mcp-server-time"))
        self.values = _build_text_box(
            tr("Keys and settings"), tr("NAME=value for a command, or the key for an address")
        )
        self.pasted = _build_text_box(tr("The server's JSON"), '{"mcpServers": {…}}')
        self.tabs = QTabWidget()
        self.status = status_label()
        self.preview = code_box()
        self.preview.setAccessibleName(tr("What will run"))
        self.preview.setFixedHeight(64)
        self._warning = label(variant="caution")
        self._save = button(tr("Save and connect"), lambda: page.start(self._submit()), "primary")
        self._save.setDefault(True)
        self._add_tabs()
        buttons = row(None, button(tr("Cancel"), self.reject), self._save)
        layout = column(
            label(title, "heading"), self.tabs, self._warning, self.preview, self.status, buttons, margin=20, spacing=10
        )
        layout.setStretchFactor(self.tabs, 1)
        self.setLayout(layout)
        for field in (self.name, self.target, self.values, self.pasted):
            field.textChanged.connect(self._show_preview)
        self.tabs.currentChanged.connect(self._show_preview)
        self._show_preview()
        self.pasted.setFocus()

    def _add_tabs(self) -> None:
        description = tr("Paste the text from the server's own instructions. Its keys go to this computer's keyring.")
        if self._editing:
            description = tr("Leave a {mark} as it is to keep that secret, or type a new value.", mark="${keyring:…}")
            self.pasted.setPlainText(mcp.as_text(self._editing))
        self.tabs.addTab(_build_tab(label(description, "muted"), self.pasted), tr("Paste"))
        if not self._editing:
            self.name.setAccessibleName(tr("Name"))
            self.target.setAccessibleName(tr("Command or address"))
            fields = (self.name, self.target, self.values)
            parts = [part for field in fields for part in (label(field.accessibleName()), field)]
            self.tabs.addTab(_build_tab(*parts), tr("Fill in"))
        self.tabs.setTabBarAutoHide(True)
        self.tabs.setAccessibleName(tr("How to add it"))

    def _read_servers(self) -> list[mcp.Server]:
        if self.tabs.currentIndex() == 0:
            return mcp.read_pasted(self.pasted.toPlainText())
        return [mcp.read_fields(self.name.text(), self.target.text(), self.values.toPlainText())]

    def _show_preview(self) -> None:
        set_status_text(self.status, "")
        try:
            servers = self._read_servers()
        except AgentError:  # half typed; Save says what is wrong
            servers = []
        self._warning.setText(
            tr("This starts a program that can reach all your files. Add only what you trust.")
            if any(server.command for server in servers)
            else tr("What you allow is sent to this address.")
        )
        self.preview.setPlainText("\n".join(formatting.escape_to_one_line(server.target) for server in servers))
        self._warning.setVisible(bool(servers))
        self.preview.setVisible(bool(servers))

    async def _submit(self) -> None:
        self._save.setEnabled(False)
        try:
            servers = self._read_servers()
            set_status_text(self.status, tr("Saving. The keyring may ask for your password."))
            await keystore.run_in_daemon_thread(mcp.save, servers, self._editing.name if self._editing else "")
        except AgentError as error:
            if not isValid(self):
                raise
            set_status_text(self.status, str(error), "warning")
            self._save.setEnabled(True)
            return
        if isValid(self):
            self.saved = servers
            self.accept()


def _build_text_box(name: str, hint: str) -> QPlainTextEdit:
    widget = code_box()
    widget.setReadOnly(False)
    widget.setAccessibleName(name)
    widget.setPlaceholderText(hint)
    widget.setTabChangesFocus(True)
    return widget


def _build_tab(*parts: QWidget) -> QWidget:
    widget = QWidget()
    layout = column(*parts, spacing=6)
    layout.setContentsMargins(0, 10, 0, 0)
    widget.setLayout(layout)
    return widget
