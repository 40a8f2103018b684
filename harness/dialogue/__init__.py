"""The subject, and the probes that hold conversations with it."""
