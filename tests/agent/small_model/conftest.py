import pytest

from tests.support.keyed_model import KeyedModel


@pytest.fixture
def create_keyed_agent(create_agent, scripted_intent):
    """Return a factory of agents whose `KeyedModel` is available as `agent.model`."""

    def build(*choices, values=None, texts=(), intent=None, **keywords):
        scripted_intent.update(intent or {})
        model = KeyedModel(*choices, values=values, texts=texts)
        agent = create_agent(model=model, **keywords)
        agent.model = model
        return agent

    return build
