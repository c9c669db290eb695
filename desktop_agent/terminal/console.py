"""Reading from stdin and writing to stderr."""

import sys

from desktop_agent.core import formatting


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def print_message(text: str, style: str = "") -> None:
    """Print `text` to stderr, with control characters escaped and markup ignored."""
    if style and sys.stderr.isatty():
        from rich.console import Console

        Console(stderr=True, soft_wrap=True).out(formatting.escape_invisible(text), style=style, highlight=False)
    else:
        print(formatting.escape_invisible(text), file=sys.stderr, flush=True)


def read_line(question: str) -> str | None:
    """Return the next line of stdin, or None at the end of input."""
    print(question, end=" ", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    return line.strip() if line else None


def ask_yes_no(question: str) -> bool:
    return can_ask() and (read_line(f"{question} [y/N]") or "").lower() in ("y", "yes")
