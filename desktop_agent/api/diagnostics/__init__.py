"""Diagnostics: checks of this computer with remedies, and a report that is safe to share."""

from desktop_agent.api.diagnostics.checks import CHECKS, DiagnosticResult, check
from desktop_agent.api.diagnostics.report import get_version, report

__all__ = ["CHECKS", "DiagnosticResult", "check", "get_version", "report"]
