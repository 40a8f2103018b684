"""The tables and charts of the koan battery."""
