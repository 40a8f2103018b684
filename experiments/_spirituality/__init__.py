"""The tables and charts of the spirituality study."""
