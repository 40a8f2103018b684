"""What a notebook holds: `run`, `arun` and Run."""
