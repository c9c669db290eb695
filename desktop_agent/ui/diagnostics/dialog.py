"""The dialogs for diagnostic results and for an unexpected error. Both offer a report to copy."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QDialog, QFrame, QScrollArea, QWidget

from desktop_agent.api import diagnostics
from desktop_agent.config import Config, get_data_directory
from desktop_agent.core import formatting
from desktop_agent.ui.i18n import tr, translate_message
from desktop_agent.ui.widgets import Glyph, Part, button, column, exec_dialog, frame, label, row, set_variant

_STATE_ICONS = {"ok": ("circle-check", "good"), "note": ("info", "caution"), "problem": ("circle-alert", "danger")}


class _ReportDialog(QDialog):
    def __init__(self, title: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._report = ""
        self._copy_status = label(tr("The report holds no keys, chats or names of your files."), "small")
        self.copy = button(tr("Copy report"), self._copy, icon_name="copy")
        self.copy.setEnabled(False)

    def _lay_out(self, *parts: Part) -> None:
        logs = QUrl.fromLocalFile(str(get_data_directory() / "logs"))
        close = button(tr("Close"), self.reject, "primary")
        buttons = row(
            self.copy, button(tr("Show the logs"), lambda: QDesktopServices.openUrl(logs), "quiet"), None, close
        )
        self.setLayout(
            column(label(self.windowTitle(), "title"), *parts, self._copy_status, buttons, margin=22, spacing=12)
        )
        close.setDefault(True)
        close.setFocus()

    async def _offer_report(self, findings: Mapping[str, diagnostics.DiagnosticResult]) -> None:
        self._report = await asyncio.to_thread(diagnostics.report, findings)
        self.copy.setEnabled(True)

    async def _show_during(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.ensure_future(coroutine)
        self.finished.connect(lambda: task.cancel())
        try:
            await exec_dialog(self)
        finally:
            task.cancel()
            await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self._report)
        self._copy_status.setText(tr("Copied. Paste it into your message about the problem."))


class ErrorDialog(_ReportDialog):
    def __init__(self, error: BaseException, parent: QWidget) -> None:
        super().__init__(tr("Something went wrong"), parent)
        self.setMinimumWidth(500)
        description = tr(
            "This is a fault in the app, not something you did. You can carry on; if it seems stuck, restart it."
        )
        error_text = formatting.escape_to_one_line(f"{type(error).__name__}: {error}")[:300]
        self._lay_out(label(description), frame("soft", column(label(error_text, "muted"), margin=10)))

    async def show_report(self) -> None:
        await self._show_during(self._offer_report({}))


class DoctorDialog(_ReportDialog):
    def __init__(self, config: Config, parent: QWidget) -> None:
        super().__init__(tr("Check this computer"), parent)
        self.resize(640, min(660, parent.height() - 20))
        self._config = config
        titles = {
            "data": tr("Storage"),
            "ollama": tr("Ollama, which runs models"),
            "model": tr("Model"),
            "sandbox": tr("Sandbox"),
            "keyring": tr("Keyring, for cloud keys"),
            "docker": tr("Docker"),
            "bundle": tr("The app itself"),
        }
        self.lines = {name: _CheckRow(titles[name]) for name in diagnostics.CHECKS}
        self.verdict = label(tr("Checking. This can take a minute…"), "muted")
        body = QWidget()
        scroll = QScrollArea(widgetResizable=True)
        body.setLayout(column(frame("card", column(*self.lines.values(), margin=14, spacing=14)), None))
        scroll.setWidget(body)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setAccessibleName(tr("Results"))
        self._lay_out(self.verdict, scroll)
        self._scroll = scroll

    async def run_checks(self) -> None:
        await self._show_during(self._check_all())

    async def _check_all(self) -> None:
        findings = {}
        for name, line in self.lines.items():
            findings[name] = await diagnostics.check(name, self._config)
            line.show_finding(findings[name])
        problems = [self.lines[name] for name, finding in findings.items() if finding.state == "problem"]
        self.verdict.setText(
            tr("Something needs fixing: see below.") if problems else tr("Everything that tasks need is working.")
        )
        set_variant(self.verdict, "warning" if problems else "good")
        await self._offer_report(findings)
        if problems:
            self._scroll.ensureWidgetVisible(problems[0])


class _CheckRow(QWidget):
    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title
        self._state_icon = Glyph("clock", size_pixels=18)
        self.detail = label(tr("Checking…"), "muted")
        self.remedy = label()
        line = row(
            column(self._state_icon, None),
            column(label(title, "heading"), self.detail, self.remedy, spacing=2),
        )
        line.setSpacing(12)
        self.setLayout(line)
        self.remedy.hide()

    def show_finding(self, finding: diagnostics.DiagnosticResult) -> None:
        states = {"ok": tr("working"), "note": tr("optional"), "problem": tr("needs fixing")}
        self._state_icon.show_icon(*_STATE_ICONS[finding.state])
        self.setAccessibleName(f"{self._title}: {states[finding.state]}")
        self.detail.setText(formatting.escape_invisible(translate_message(finding.detail)))
        self.remedy.setText(translate_message(finding.remedy))
        self.remedy.setVisible(bool(finding.remedy))
