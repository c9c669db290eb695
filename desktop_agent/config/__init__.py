"""Settings, and the precedence of their sources."""

from desktop_agent.config.keywords import Config, get_ollama_host
from desktop_agent.config.paths import (
    get_attachments_directory,
    get_data_directory,
    get_resource_path,
    write_atomically,
)
from desktop_agent.config.settings import (
    Settings,
    get_settings_path,
    read_settings,
    repair_settings,
    save_settings,
    update_setting,
)
from desktop_agent.config.variables import (
    get_dotenv_path,
    get_variable,
    get_withheld_dotenv,
    is_untrusted,
    trust_dotenv,
)

__all__ = [
    "Config",
    "Settings",
    "get_attachments_directory",
    "get_data_directory",
    "get_dotenv_path",
    "get_ollama_host",
    "get_resource_path",
    "get_settings_path",
    "get_variable",
    "get_withheld_dotenv",
    "is_untrusted",
    "read_settings",
    "repair_settings",
    "save_settings",
    "trust_dotenv",
    "update_setting",
    "write_atomically",
]
