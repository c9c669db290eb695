"""The user's instructions, the workspace's instructions, and skills."""

import asyncio

from PySide6.QtWidgets import QDialog, QLineEdit, QPlainTextEdit, QWidget

from desktop_agent.api import instructions
from desktop_agent.core import formatting
from desktop_agent.core.errors import ToolError
from desktop_agent.ui.files.opening import open_file
from desktop_agent.ui.forms import Group, set_status_text, setting, shorten_description, status_label
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.preferences.switch import Switch
from desktop_agent.ui.widgets import Part, button, code_box, column, exec_dialog, icon_button, label, row


class InstructionsPage(Page):
    affects_chats = False  # each task reloads them

    def build(self) -> list[Part]:
        self.own = _build_text_box(
            tr("Your instructions"), tr("For example: Answer in Spanish. Start file names with the date.")
        )
        self.own.setPlainText(self.settings.instructions)
        self.own.setFixedHeight(130)
        self.own.textChanged.connect(self._on_text_changed)
        self._text = self.own.toPlainText()
        self._disabled_skills = set(self.settings.skills_off)
        self._save_task: asyncio.Task[object] | None = None
        self.length = label()
        self.instructions_status = label(variant="muted")
        self.instructions_text = code_box()
        self._show_length()
        self.instructions_text.setAccessibleName(instructions.INSTRUCTIONS_FILE_NAME)
        self.instructions_text.setFixedHeight(110)
        self.instructions_text.hide()
        self._workspace_switch = self.build_switch("folder_instructions")
        self._workspace_switch.toggled.connect(lambda: self.start(self.refresh()))
        follow = setting(
            tr("Follow a folder's own instructions and skills"), self.instructions_status, self._workspace_switch
        )
        self.skills = Group(tr("Skills"))
        self._add = setting(
            tr("Teach it a task"),
            tr("Write the steps once. The assistant reads them when a request calls for them."),
            button(tr("New skill"), lambda: self.start(self._new_skill()), icon_name="plus"),
        )
        return [
            label(tr("These shape how the assistant works. None of them lets it skip asking you."), "muted"),
            Group(tr("Your instructions"), column(self.own, self.length)),
            Group(tr("This folder"), column(follow, self.instructions_text)),
            self.skills,
        ]

    async def refresh(self) -> None:
        chat = self.app_state.chat
        name = instructions.INSTRUCTIONS_FILE_NAME
        directory = chat.agent.workspace if chat and self._workspace_switch.isChecked() else None
        text = ""
        state = (tr("Its {name} and its skills are ignored.", name=name), "muted")
        try:
            if directory:
                text = await asyncio.to_thread(instructions.read_instructions_file, directory)
                missing_text = tr("This folder has no {name}. Put one in it to say how work is done here.", name=name)
                state = tr("From this folder's {name}:", name=name) if text else missing_text, "muted"
        except ToolError as error:
            state = tr("This folder's {name} is not used. {why}", name=name, why=error), "warning"
        set_status_text(self.instructions_status, *state)
        self.instructions_text.setPlainText(formatting.escape_invisible(text[:32_000]))
        self.instructions_text.setVisible(bool(text))
        skills = await asyncio.to_thread(instructions.find_skills, directory)
        self.skills.show_lines(self._add, *map(self._build_skill_row, skills))

    def _on_text_changed(self) -> None:
        self._text = self.own.toPlainText()
        self._show_length()
        if not self._save_task or self._save_task.done():
            self._save_task = self.tasks.start(self._save_instructions())

    async def _save_instructions(self) -> None:
        while self._text != self.settings.instructions:
            await self.save_settings(instructions=self._text)

    def _show_length(self) -> None:
        if len(self._text) > (limit := instructions.MAX_USER_INSTRUCTION_CHARS):
            set_status_text(self.length, tr("Only the first {limit:,} characters are used.", limit=limit), "warning")
        else:
            set_status_text(
                self.length, tr("For every chat, and saved as you type. Small models do best with a few lines.")
            )

    def _build_skill_row(self, skill: instructions.Skill) -> QWidget:
        description = label()
        on = Switch()
        set_status_text(
            description,
            skill.problem or shorten_description(skill.description),
            "warning" if skill.problem else "muted",
        )
        on.setChecked(not skill.problem and skill.name not in self._disabled_skills)
        on.setEnabled(not skill.problem)
        on.toggled.connect(lambda checked: self._set_skill_enabled(skill.name, enabled=checked))
        open_label = tr("{name}: Open its folder", name=skill.name)
        show = icon_button("folder-open", open_label, lambda: self.start(open_file(self, skill.folder)))
        return setting(
            skill.name if skill.from_home else tr("{name}, in this folder", name=skill.name), description, show, on
        )

    def _set_skill_enabled(self, name: str, *, enabled: bool) -> None:
        self._disabled_skills = self._disabled_skills - {name} if enabled else self._disabled_skills | {name}
        self.save(skills_off=sorted(self._disabled_skills))

    async def _new_skill(self) -> None:
        if await exec_dialog(SkillEditor(self)):
            await self.refresh()


class SkillEditor(QDialog):
    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._page = page
        self.setWindowTitle(tr("New skill"))
        self.resize(540, 420)
        self.name = QLineEdit(placeholderText=tr("Expense report"))
        self.when = QLineEdit(placeholderText=tr("Adding up a month's receipts"))
        self.steps = _build_text_box(tr("Steps"), tr("1. Read each receipt in Receipts."))
        self.status = status_label()
        self.name.setAccessibleName(tr("Name"))
        self.when.setAccessibleName(tr("What it is for"))
        fields = [
            part for field in (self.name, self.when, self.steps) for part in (label(field.accessibleName()), field)
        ]
        buttons = row(None, button(tr("Cancel"), self.reject), button(tr("Save"), self._save, "primary"))
        self.setLayout(column(label(tr("New skill"), "heading"), *fields, self.status, buttons, margin=20))
        self.name.setFocus()

    def _save(self) -> None:
        async def coroutine() -> str:
            await asyncio.to_thread(instructions.add_skill, *texts)
            return ""

        texts = self.name.text(), self.when.text(), self.steps.toPlainText()
        self._page.apply_change(self.status, coroutine(), self.accept)


def _build_text_box(name: str, hint: str) -> QPlainTextEdit:
    widget = QPlainTextEdit(placeholderText=hint, tabChangesFocus=True)
    widget.setAccessibleName(name)
    return widget
