from contextvars import ContextVar
from functools import wraps

from desktop_agent import call


def run_tool(create_agent, function, **args):
    agent = create_agent(call(function.__name__, **args), "Done.", tools=[function])
    agent.run("go")
    return agent.model.last_result


def test_tool_in_synchronous_run_sees_caller_context_variables(create_agent):
    tenant = ContextVar("tenant", default="unset")

    def get_tenant() -> str:
        """Return the tenant."""
        return tenant.get()

    with tenant.set("acme"):
        assert run_tool(create_agent, get_tenant) == "acme"


def test_coroutine_function_behind_synchronous_decorator_is_awaited(create_agent):
    async def greet(name: str) -> str:
        """Greet someone."""
        return f"Hello, {name}"

    decorated = wraps(greet)(lambda **keywords: greet(**keywords))
    assert run_tool(create_agent, decorated, name="Ada") == "Hello, Ada"


def test_positional_only_parameter_receives_its_argument(create_agent):
    def repeat_text(text: str, /, count: int = 2) -> str:
        """Repeat a text."""
        return text * count

    assert run_tool(create_agent, repeat_text, text="ab") == "abab"
