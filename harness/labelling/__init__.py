"""Gold labels from raters: what they are shown, in which order, and which labels may correct a judge."""
