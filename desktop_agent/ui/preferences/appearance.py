"""The theme, notifications and the tray icon."""

from desktop_agent.ui.forms import Group, drop_down, setting
from desktop_agent.ui.i18n import tr
from desktop_agent.ui.preferences.page import Page
from desktop_agent.ui.theme import apply_theme
from desktop_agent.ui.widgets import Part


class AppearancePage(Page):
    def build(self) -> list[Part]:
        themes = {"system": tr("Same as the system"), "light": tr("Light"), "dark": tr("Dark")}
        return [
            Group("", setting(tr("Theme"), "", drop_down(themes, self.settings.theme, self._set_theme))),
            Group(
                tr("On the desktop"),
                setting(
                    tr("Notifications"),
                    tr("When a task ends, or waits for your answer, while you are in another window."),
                    self.build_switch("notifications"),
                ),
                setting(
                    tr("Keep running when the window is closed"),
                    tr("The app stays in the tray, so tasks and routines go on."),
                    self.build_switch("tray"),
                ),
            ),
        ]

    def _set_theme(self, theme: str) -> None:
        apply_theme(theme)
        self.save(theme=theme)
