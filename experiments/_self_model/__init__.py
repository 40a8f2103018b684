"""The tables and charts of the self-model battery."""
