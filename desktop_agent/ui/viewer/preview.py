"""Load a file and show it in the view for its kind, with a toolbar for search, pages and zoom."""

import asyncio
import contextlib
import threading
from collections.abc import Coroutine
from functools import cached_property, partial
from typing import Any

from PySide6.QtCore import QDateTime, QFileSystemWatcher, QLocale, QSignalBlocker, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QTabBar, QWidget

from desktop_agent.api.previews import Preview, PreviewSource, load_preview
from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.core.evidence import Citation
from desktop_agent.ui.i18n import get_catalog, tr, translate_message
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.viewer.highlights import ZOOM_STEP
from desktop_agent.ui.viewer.pages import PageView
from desktop_agent.ui.viewer.search_field import SearchField
from desktop_agent.ui.viewer.sheet import SheetView
from desktop_agent.ui.viewer.text import TextView
from desktop_agent.ui.widgets import Elided, button, column, icon_button, label, row

_SELECTION_DELAY_SECONDS = 0.08  # a file that the arrow keys only pass is not read
_WRITE_DELAY_SECONDS = 0.5  # nor is one that is still being written
_CANCEL_DELAY_SECONDS = 1.0  # cancelling restarts the worker, so a short read is allowed to finish
_NO_CITATION = Citation("", "")


class PreviewView(QWidget):
    """Each view is built on first use. A `compact` preview has no search field or zoom buttons."""

    def __init__(self, tasks: BackgroundTasks, *, compact: bool = False) -> None:
        super().__init__()
        self.source = PreviewSource("")
        self.preview = Preview("empty")
        self._citation = _NO_CITATION
        self._tasks = tasks
        self._is_compact = compact
        self._shows_all_rows = False
        self._load_task: asyncio.Task[object] | None = None
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(lambda: self._start_loading(self.preview.sheet, _WRITE_DELAY_SECONDS))

        self.message = label(variant="muted")
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        download = partial(self._start_loading, download=True)
        self._download_button = button(tr("Download and show"), download, icon_name="cloud-download")
        self._notice = QWidget()
        self._notice.setLayout(column(None, self.message, row(None, self._download_button, None), None))
        self._stack = QStackedWidget()
        self._stack.addWidget(self._notice)
        self._stack.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

        self.search = SearchField(tasks)
        self._zoom_out = icon_button("zoom-out", tr("Zoom out"), partial(self._zoom_by, 1 / ZOOM_STEP))
        self._zoom_in = icon_button("zoom-in", tr("Zoom in"), partial(self._zoom_by, ZOOM_STEP))
        self.tabs = QTabBar(expanding=False, drawBase=False)
        self.tabs.setAccessibleName(tr("Sheets"))
        self.tabs.currentChanged.connect(lambda index: self._start_loading(self.preview.sheet_names[index]))
        self.status = Elided("small")
        self._rows_button = button(tr("Show all rows"), self._toggle_all_rows, "link")
        self.page_label = label(variant="small", wrap=False)
        self._previous_page = icon_button("chevron-left", tr("Previous page"), partial(self._turn_page, -1))
        self._next_page = icon_button("chevron-right", tr("Next page"), partial(self._turn_page, 1))
        toolbar = row(self.search, self._zoom_out, self._zoom_in, spacing=2)
        footer = row(self.status, self._rows_button, self._previous_page, self.page_label, self._next_page, spacing=2)
        footer.setStretch(0, 1)
        layout = column(toolbar, self._stack, self.tabs, footer, spacing=4)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)
        for keys, action in (
            ("Ctrl+F", self.search.field.setFocus),
            ("Ctrl++", self._zoom_in.click),
            ("Ctrl+=", self._zoom_in.click),
            ("Ctrl+-", self._zoom_out.click),
        ):
            QShortcut(QKeySequence(keys), self, action).setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self.show_message("")

    @cached_property
    def text(self) -> TextView:
        return self._add_view(TextView())

    @cached_property
    def table(self) -> SheetView:
        return self._add_view(SheetView())

    @cached_property
    def pages(self) -> PageView:
        view = self._add_view(PageView(self._tasks))
        view.page_changed.connect(self._update_page_controls)
        return view

    def show_file(self, source: PreviewSource, citation: Citation | None = None) -> None:
        """Show `source`, scrolled to `citation` with its passage or rows highlighted."""
        is_loaded = source == self.source and self.preview.kind in ("pdf", "picture")
        self._citation = citation or _NO_CITATION
        self._shows_all_rows = False
        if is_loaded:
            self._replace_task(self._highlight_citation())
            return
        self.show_message(tr("Reading…"))
        self.source = source
        self._start_loading(self._citation.sheet, _SELECTION_DELAY_SECONDS)

    def show_message(self, text: str) -> None:
        self.cancel_loading()
        self._show_preview(Preview("empty"))
        self.message.setText(text)

    def cancel_loading(self) -> None:
        if self._load_task:
            self._load_task.cancel()
        if watched_files := self._watcher.files():
            self._watcher.removePaths(watched_files)

    def _add_view[View: QWidget](self, view: View) -> View:
        view.setAccessibleName(tr("Preview"))
        self._stack.addWidget(view)
        self.setTabOrder(self._zoom_in, view)
        return view

    def _replace_task(self, work: Coroutine[Any, Any, None]) -> None:
        if self._load_task:
            self._load_task.cancel()
        self._load_task = self._tasks.start(work, owner=self)

    def _start_loading(self, sheet: str | None = None, delay_seconds: float = 0, *, download: bool = False) -> None:
        if download:
            self._download_button.hide()
            self.message.setText(tr("Downloading…"))
        self._replace_task(self._load(sheet, delay_seconds, download=download))

    async def _load(self, sheet: str | None, delay_seconds: float, *, download: bool) -> None:
        await asyncio.sleep(delay_seconds)
        if self.source.file:  # on each load, since saving replaces the watched file
            self._watcher.addPath(self.source.file)
        if self.preview.sheet and sheet != self.preview.sheet:
            self._citation = _NO_CITATION
        cancel_event = threading.Event()
        try:
            preview = await asyncio.to_thread(
                load_preview,
                self.source,
                sheet=sheet,
                quote=self._citation.quote,
                rows=() if self._shows_all_rows else self._citation.rows,
                download=download,
                cancel_event=cancel_event,
            )
        except asyncio.CancelledError:
            timer = threading.Timer(_CANCEL_DELAY_SECONDS, cancel_event.set)
            timer.daemon = True
            timer.start()
            raise
        self._show_preview(preview)
        await self._highlight_citation()

    async def _highlight_citation(self) -> None:
        citation = self._citation
        view = self._stack.currentWidget()
        is_found = False
        if isinstance(view, PageView):
            view.matches = ()
            view.viewport().update()
        if citation.rows or not citation.quote or view is self._notice:
            self.status.setText(self._describe_preview())
            return
        if isinstance(view, PageView):
            with contextlib.suppress(ToolError):
                is_found = await view.highlight_quote(citation.quote, citation.page - 1 if citation.page else None)
        elif isinstance(view, TextView | SheetView) and await view.search(citation.quote):
            view.show_match(0)
            is_found = True
        self.status.setText(self._describe_preview() if is_found else tr("The quoted passage could not be marked."))

    def _show_preview(self, preview: Preview) -> None:
        self.preview = preview
        view: PageView | SheetView | TextView | None = None
        if preview.kind in ("pdf", "picture"):
            view = self.pages
            view.show_preview(self.source, preview)
        elif preview.kind == "table":
            view = self.table
            view.show_preview(preview, self._citation.rows)
        elif preview.kind in ("text", "document", "html"):
            view = self.text
            view.show_preview(self.source, preview)
        self._stack.setCurrentWidget(view or self._notice)
        self.message.setText(_explain_missing_preview(preview))
        self._download_button.setVisible(preview.kind == "online")
        self.search.set_view(view)
        self.search.setVisible(not self._is_compact)
        for zoom_button in (self._zoom_out, self._zoom_in):
            zoom_button.setVisible(not self._is_compact)
            zoom_button.setEnabled(isinstance(view, PageView | TextView))
        self._rows_button.setVisible(preview.kind == "table" and bool(self._citation.rows))
        self._rows_button.setText(tr("Show only the matched rows") if self._shows_all_rows else tr("Show all rows"))
        self._rows_button.setAccessibleName(self._rows_button.text())
        self.status.setText(self._describe_preview())
        self._update_tabs()
        self._update_page_controls()

    def _describe_preview(self) -> str:
        preview = self.preview
        if not preview.modified:
            return ""
        parts = [formatting.format_size(preview.size, get_catalog())]
        if preview.kind == "picture":
            parts.append("{} × {}".format(*preview.page_sizes[0]))
        else:
            parts.append(QLocale().toString(QDateTime.fromSecsSinceEpoch(int(preview.modified)).date(), "d MMM yyyy"))
        if preview.is_truncated:
            parts.append(tr("Only a part is shown"))
        return " · ".join(parts)

    def _update_tabs(self) -> None:
        names = self.preview.sheet_names
        with QSignalBlocker(self.tabs):
            while self.tabs.count():
                self.tabs.removeTab(0)
            for name in names:
                self.tabs.addTab(formatting.escape_to_one_line(name).replace("&", "&&"))
            if names:
                self.tabs.setCurrentIndex(names.index(self.preview.sheet))
        self.tabs.setVisible(bool(names))

    def _update_page_controls(self) -> None:
        page_count = len(self.preview.page_sizes)
        for control in (self._previous_page, self.page_label, self._next_page):
            control.setVisible(page_count > 1)
        if page_count > 1:
            self.page_label.setText(f"{self.pages.page_index + 1} / {page_count}")

    def _turn_page(self, step: int) -> None:
        self.pages.go_to_page(self.pages.page_index + step)

    def _zoom_by(self, factor: float) -> None:
        if isinstance(view := self._stack.currentWidget(), PageView | TextView):
            view.zoom_by(factor)

    def _toggle_all_rows(self) -> None:
        self._shows_all_rows = not self._shows_all_rows
        self._start_loading(self.preview.sheet)


def _explain_missing_preview(preview: Preview) -> str:
    return {
        "empty": tr("This file is empty."),
        "online": tr("This file is only online."),
        "unknown": tr("There is no preview for this kind of file."),
        "failed": tr("No preview: {reason}.", reason=translate_message(preview.text)),
    }.get(preview.kind, "")
