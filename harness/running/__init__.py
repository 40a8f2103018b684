"""Carrying out a design: plan, schedule, resume."""
