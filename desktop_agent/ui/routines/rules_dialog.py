"""The dialog that lists, edits and removes a workspace's filing rules."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QDialog, QWidget

from desktop_agent.api import FilingRule, FilingRules
from desktop_agent.ui.forms import status_label, text_field
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.routines.controls import RowList, accept_or_show_error, build_choice, build_scroll_area
from desktop_agent.ui.state.tasks import BackgroundTasks
from desktop_agent.ui.widgets import button, column, exec_dialog, label, row


async def edit_filing_rules(workspace: Path, tasks: BackgroundTasks, parent: QWidget) -> None:
    store = await asyncio.to_thread(FilingRules, workspace)
    await exec_dialog(RulesDialog(store, await asyncio.to_thread(store.list_rules), workspace.name, tasks, parent))


class RulesDialog(QDialog):
    def __init__(
        self,
        store: FilingRules,
        rules: Sequence[FilingRule],
        workspace_name: str,
        tasks: BackgroundTasks,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self._store = store
        self._original_rules = rules
        self.setWindowTitle(tr("Filing rules"))
        self.resize(720, 400)
        self.rule_list = RowList(map(RuleRow, rules), tr("Add a rule"), lambda: RuleRow(FilingRule("", "")))
        self._error_label = status_label()
        hint = tr(
            "When files are sorted into folders, these rules come before the model. "
            "Correcting a folder in a review and ticking “Remember this” adds one."
        )
        save_button = button(tr("Save"), lambda: tasks.start(self._save_rules()), "primary")
        layout = column(
            label(tr("Filing rules for {folder}", folder=workspace_name), "title"),
            label(hint, "muted"),
            build_scroll_area(self.rule_list),
            self._error_label,
            row(None, button(tr("Cancel"), self.reject), save_button),
            margin=20,
            spacing=12,
        )
        self.setLayout(layout)
        save_button.setDefault(True)

    async def _save_rules(self) -> None:
        rules = [editor.get_rule() for editor in self.rule_list.rows]
        kept_ids = {rule.id for rule in rules}
        changed = [rule for rule in rules if rule not in self._original_rules]
        removed = [rule for rule in self._original_rules if rule.id not in kept_ids]
        with accept_or_show_error(self, self._error_label):
            await asyncio.to_thread(self._store.update_rules, changed, removed)


class RuleRow(QWidget):
    def __init__(self, rule: FilingRule) -> None:
        super().__init__()
        self._rule = rule
        scopes = {
            "sender": tr("Documents from"),
            "content": tr("Documents that mention"),
            "name": tr("Files whose name has"),
        }
        self._scope = build_choice(tr("Condition"), scopes, rule.scope)
        self.text = text_field(tr("Words to look for"), tr("Words to look for"), rule.text)
        self.directory = text_field(tr("Folder"), tr("Folder"), rule.directory)
        self.text.setCursorPosition(0)
        layout = row(self._scope, self.text, label(tr("go to"), wrap=False), self.directory)
        layout.setStretch(1, 3)
        layout.setStretch(3, 2)
        self.setLayout(layout)
        self.setFocusProxy(self.text)

    def get_rule(self) -> FilingRule:
        scope = self._scope.currentData()
        return replace(self._rule, scope=scope, text=self.text.text(), directory=self.directory.text())
