"""Experiments, A/B programs, and finding things by name or file."""
