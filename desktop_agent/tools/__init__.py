"""What the model can call."""

from desktop_agent.tools.python import analyze_code, disassemble_code, execute_code, format_code, lint_code

__all__ = ["analyze_code", "disassemble_code", "execute_code", "format_code", "lint_code"]
