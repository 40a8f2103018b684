"""Arrays in, estimates out. No I/O."""
