"""Prompts and output in a terminal, shared by the command line and by the library's default confirmer."""

from desktop_agent.terminal.approval import request_decision
from desktop_agent.terminal.console import ask_yes_no, can_ask, print_message, read_line

__all__ = ["ask_yes_no", "can_ask", "print_message", "read_line", "request_decision"]
