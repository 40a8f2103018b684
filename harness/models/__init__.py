"""The gateway that every model call passes, and the only code that imports litellm."""
