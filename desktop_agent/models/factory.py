"""Creates the model client for a configuration."""

from desktop_agent.config import Config, get_variable, is_untrusted
from desktop_agent.core.messages import Model
from desktop_agent.models.cloud import providers
from desktop_agent.models.cloud.client import CloudModel
from desktop_agent.models.ollama.client import OllamaModel


def choose_model(config: Config) -> Model:
    if not isinstance(config.model, str | None):
        return config.model
    name = providers.get_ollama_name(config.model) if config.model else None
    if config.model and name is None:
        return CloudModel(config.model, config)
    # Any name can stand for a model in Ollama's cloud, and only the server knows.
    is_user_choice = not (config.model == get_variable("DESKTOP_AGENT_MODEL") and is_untrusted("DESKTOP_AGENT_MODEL"))
    return OllamaModel(name, config.base_url, config.context_size, config.reply_timeout, may_be_remote=is_user_choice)
