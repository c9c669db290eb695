"""The library. The window and the command line run tasks and change files only through it."""

from desktop_agent.api.agent import Agent
from desktop_agent.api.chat import SavedChat
from desktop_agent.api.data import Data
from desktop_agent.api.team import Task, Team
from desktop_agent.core.mounts import Folder
from desktop_agent.models.ollama.catalogue import InstalledModel, list_models
from desktop_agent.models.scripted import ScriptedModel, call
from desktop_agent.storage.sessions import Session
from desktop_agent.tools.base import Effect, tool
from desktop_agent.tools.registry import register_tool
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.filing_rules import FilingRule, FilingRules

__all__ = [
    "Agent",
    "Data",
    "Effect",
    "FilingRule",
    "FilingRules",
    "Folder",
    "InstalledModel",
    "SavedChat",
    "ScriptedModel",
    "Session",
    "Task",
    "Team",
    "Workspace",
    "call",
    "list_models",
    "register_tool",
    "tool",
]
