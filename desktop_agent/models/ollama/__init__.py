"""The Ollama client, server management and model installation."""
