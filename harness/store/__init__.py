"""The run folder, and other tools' files."""
