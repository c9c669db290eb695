import importlib.util
import os

import pytest

import desktop_agent as da
from desktop_agent.tools import analyze_code, disassemble_code, execute_code, format_code, lint_code


async def test_execute_code_inside_event_loop_runs_in_subprocess():
    code = "    import os\n    print(a + b)\n    [os.environ.get('DESKTOP_AGENT_HOME'), a]"
    result = execute_code(code, {"a": 1, "__builtins__": os}, {"b": 2})
    assert result == {"result": [None, 1], "stdout": "3\n", "stderr": "", "success": True}


@pytest.mark.parametrize(
    ("code", "keywords", "cause"),
    [
        ("def (", {}, "SyntaxError"),
        ("import no_such_thing", {}, "ModuleNotFoundError"),
        ("while True: pass", {"timeout": 0.3}, "ended because"),
        ("[0] * 10**9", {"limits": da.ResourceLimits.minimal()}, "MemoryError"),
        ("1", {"globals_dict": {"f": print}}, "plain data"),
    ],
)
def test_execute_code_failure_is_logged_and_returned(code, keywords, cause, caplog):
    result = execute_code(code, **keywords)
    assert not result["success"] and cause in result["stderr"] and cause in caplog.text


def test_execute_code_long_output_is_truncated():
    assert 50 < len(execute_code("print('x' * 99999)", max_output_size=100)["stdout"]) < 200


def test_analysis_counts_methods_as_functions():
    analysis = analyze_code(
        """
        import os
        from . import a
        from b.c import d
        @final
        class K(base.B):
            async def m(self, *rest, key): n = 1 if key else 2
        """
    )
    assert analysis == {
        "imports": ["os", ".a", "b.c.d"],
        "functions": [{"name": "m", "args": ["self", "rest", "key"], "decorators": []}],
        "classes": [{"name": "K", "bases": ["base.B"], "decorators": ["final"]}],
        "variables": ["n"],
        "complexity": {"lines": 7, "functions": 1, "classes": 1, "branches": 1},
    }


def test_source_tools_format_lint_and_disassemble():
    assert format_code("  x=[1,'a']") == 'x = [1, "a"]\n' and format_code("x=[1,'a']", "pep8") == "x = [1, 'a']\n"
    (error,) = lint_code("print(missing)\n")["errors"]
    assert (error["symbol"], error["line"], error["message-id"]) == ("undefined-variable", 1, "E0602")
    assert "STORE_NAME" in disassemble_code("x = 1")


@pytest.mark.parametrize("function", [analyze_code, format_code, disassemble_code])
@pytest.mark.parametrize("code", ["def (", "(" * 5000, "x" * 3_000_000], ids=["broken", "deep", "huge"])
def test_source_tool_with_invalid_source_returns_error(function, code):
    assert function(code)["error"]


def test_lint_without_package_names_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install pylint" in lint_code("x = 1")["error"]


def test_execute_code_as_tool_exposes_only_code_and_timeout(create_agent, directory):
    assistant = create_agent(
        da.call("execute_code", code="open('a', 'w')"), "ok", tools=[da.execute_code, da.analyze_code]
    )
    assistant.run("go")
    assert list(assistant.tools["execute_code"].parameters) == ["code", "timeout"] and (directory / "a").exists()
