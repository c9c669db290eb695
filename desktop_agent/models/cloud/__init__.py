"""Cloud providers and compatible servers, through litellm."""
