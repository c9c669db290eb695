"""The base of both reviews: a filterable table beside the evidence for its current row."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QSplitter, QWidget

from desktop_agent.core.decisions import Decision, Request
from desktop_agent.ui.approval.evidence_panel import EvidencePanel
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.tables import TableView
from desktop_agent.ui.widgets import column, label, row, search_box


class Review(QSplitter):
    changed = Signal()  # the counts or the errors

    def __init__(self, request: Request, tasks: BackgroundTasks, table: TableView, *tools: QWidget) -> None:
        super().__init__(handleWidth=14, childrenCollapsible=False)
        self._table = table
        self.has_edits = False
        self.filter = search_box(tr("Filter"))
        self.problem = label(variant="warning")
        self.problem.hide()
        table_pane = QWidget()
        table_pane.setLayout(layout := column(row(self.filter, *tools, spacing=6), table, self.problem))
        layout.setStretchFactor(table, 1)
        self.evidence = EvidencePanel(request, tasks)
        self.addWidget(table_pane)
        self.addWidget(self.evidence)
        self.setStyleSheet("QSplitter::handle { background: transparent; } QTableView::item { padding-left: 5px; }")
        self.setSizes([6200, 3800])

    def get_counts(self) -> tuple[int, int]:
        """Return the number of checked rows and of all rows."""
        raise NotImplementedError

    def build_decision(self) -> Decision:
        raise NotImplementedError

    def show_current(self) -> None:
        raise NotImplementedError

    async def validate(self) -> bool:
        """Return whether the decision can be applied, and show its errors if not."""
        return True

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):  # it must not reach the dialog's default button
            if self.filter.hasFocus():
                self._table.setFocus()
        else:
            super().keyPressEvent(event)
