"""Behavioural experiments on language models. What `__all__` names is public, and is imported on first use."""
