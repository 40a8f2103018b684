"""The built-in conditions."""
