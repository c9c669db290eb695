"""Every name that `desktop_agent` offers."""

from desktop_agent.api import (
    Agent,
    Effect,
    ScriptedModel,
    Task,
    Team,
    Workspace,
    call,
    list_models,
    register_tool,
    tool,
)
from desktop_agent.config import Config
from desktop_agent.core.changes import Change, Receipt
from desktop_agent.core.decisions import Decision, Request
from desktop_agent.core.errors import (
    AgentError,
    ConflictError,
    LandingError,
    RunStopped,
    SandboxViolationError,
    SetupError,
    ToolError,
)
from desktop_agent.core.events import (
    ChangesEvent,
    ConfirmEvent,
    ErrorEvent,
    FinalAnswerEvent,
    PlanEvent,
    ProgressEvent,
    RefusalEvent,
    StatusEvent,
    StoppedEvent,
    TextEvent,
    ThinkingEvent,
    ToolCallEvent,
    ToolResultEvent,
)
from desktop_agent.core.evidence import Citation, FieldValue, Record
from desktop_agent.core.limits import ResourceLimits
from desktop_agent.execution.compute_place import ComputeToolPlace
from desktop_agent.execution.local.compute import LocalCompute
from desktop_agent.execution.registry import (
    LOCAL_TOOL_PLACE,
    list_compute_providers,
    register_compute_provider,
    register_managed_runtime,
    register_tool_place,
    tool_place_names,
    unregister_compute_provider,
    unregister_managed_runtime,
    unregister_tool_place,
)
from desktop_agent.execution.tool_place import ManagedRuntime, ToolPlace
from desktop_agent.places.docker import DockerCompute
from desktop_agent.places.provider import ComputeError
from desktop_agent.routines import Arrival, Blank, Routine, Routines, Run, Schedule
from desktop_agent.tools import analyze_code, disassemble_code, execute_code, format_code, lint_code

__all__ = [
    "LOCAL_TOOL_PLACE",
    "Agent",
    "AgentError",
    "Arrival",
    "Blank",
    "Change",
    "ChangesEvent",
    "Citation",
    "ComputeError",
    "ComputeToolPlace",
    "Config",
    "ConfirmEvent",
    "ConflictError",
    "Decision",
    "DockerCompute",
    "Effect",
    "ErrorEvent",
    "FieldValue",
    "FinalAnswerEvent",
    "LandingError",
    "LocalCompute",
    "ManagedRuntime",
    "PlanEvent",
    "ProgressEvent",
    "Receipt",
    "Record",
    "RefusalEvent",
    "Request",
    "ResourceLimits",
    "Routine",
    "Routines",
    "Run",
    "RunStopped",
    "SandboxViolationError",
    "Schedule",
    "ScriptedModel",
    "SetupError",
    "StatusEvent",
    "StoppedEvent",
    "Task",
    "Team",
    "TextEvent",
    "ThinkingEvent",
    "ToolCallEvent",
    "ToolError",
    "ToolPlace",
    "ToolResultEvent",
    "Workspace",
    "analyze_code",
    "call",
    "disassemble_code",
    "execute_code",
    "format_code",
    "lint_code",
    "list_compute_providers",
    "list_models",
    "register_compute_provider",
    "register_managed_runtime",
    "register_tool",
    "register_tool_place",
    "tool",
    "tool_place_names",
    "unregister_compute_provider",
    "unregister_managed_runtime",
    "unregister_tool_place",
]
