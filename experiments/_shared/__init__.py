"""What the tables of several studies have in common."""
