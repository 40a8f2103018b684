"""One module a command, each with a `command`. Heavy imports wait until a command runs, so that help is quick."""
