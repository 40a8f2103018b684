"""Sweeps and tuning of judges."""
