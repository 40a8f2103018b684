"""How far a run is: a bar on a terminal or in Jupyter, and plain lines in a log."""

import sys
import time
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

_LINE_EVERY = 20.0
_BAR = 30


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._started = self._last_line = time.monotonic()
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._cell: Any = None

    def show(self, done: int, calls: int) -> None:
        elapsed = time.monotonic() - self._started
        line = f"{done:,}/{self._total:,} trials, {calls:,} calls, {timedelta(seconds=round(elapsed))}"
        if 0 < done < self._total:
            line += f", about {timedelta(seconds=round(elapsed / done * (self._total - done)))} left"
        filled = _BAR * done // self._total
        bar = Text(f"{'━' * filled}{'─' * (_BAR - filled)} {line}")
        if self._console.is_jupyter:
            self._in_notebook(bar.plain)
        elif self._console.is_terminal:
            self._live.start()
            self._live.update(bar, refresh=True)
        elif time.monotonic() - self._last_line >= _LINE_EVERY or done == self._total:
            self._last_line = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        self._live.stop()

    def _in_notebook(self, line: str) -> None:
        if self._cell is None:
            self._cell = sys.modules["IPython.display"].display({"text/plain": line}, raw=True, display_id=True)
        else:
            self._cell.update({"text/plain": line}, raw=True)
