"""`harness view`: the report's page, served on loopback with its data read on demand.

No route names a file. A run is looked up among the folders that hold a manifest, and a transcript by its id.
"""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from harness.errors import InputError
from harness.report import page
from harness.report.browser import Browser
from harness.report.parts import PARTS
from harness.store.folder import MANIFEST, RunFolder

if TYPE_CHECKING:
    from harness.report.results import Results

Query = dict[str, str]
Opener = Callable[[Path], "Results"]
_WATCHED = (MANIFEST, "transcripts.jsonl", "verdicts.jsonl", "labels.jsonl")
_HTML, _JSON, _SCRIPT, _TEXT = "text/html", "application/json", "text/javascript", "text/plain"

_log = logging.getLogger(__name__)


class OpenRun:
    """One run as it was when last read. It is read again when a page is loaded or asks for that, if it has changed."""

    def __init__(self, path: Path, opener: Opener) -> None:
        self.path, self._opener = path, opener
        self._stamp: object = None
        self._computing = threading.Lock()
        self.refresh()

    def changed(self) -> bool:
        return self._stamp != self._sizes()

    def refresh(self) -> None:
        with self._computing:
            if self.changed():
                stamp, results = self._sizes(), self._opener(self.path)
                self._stamp, self.results, self.browser = stamp, results, Browser(results)
                self._parts: dict[str, Any] = {}

    def part(self, name: str) -> Any:
        with self._computing:
            if name not in self._parts:
                self._parts[name] = self.browser.index() if name == "index" else PARTS[name](self.results)
            return self._parts[name]

    def _sizes(self) -> list[tuple[int, int]]:
        files = [(self.path / name).stat() for name in _WATCHED if (self.path / name).exists()]
        return [(file.st_size, file.st_mtime_ns) for file in files]


def _transcript(run: OpenRun, query: Query) -> Any:
    return run.browser.transcript(query["id"]) if query.get("id") in run.browser.summaries else None


def _part(name: str) -> Callable[[OpenRun, Query], Any]:
    return lambda run, query: run.part(name)


ROUTES: dict[str, Callable[[OpenRun, Query], Any]] = {
    **{name: _part(name) for name in (*PARTS, "index")},
    "transcript": _transcript,
    "search": lambda run, query: run.browser.search(query.get("query", "")),
    "changed": lambda run, query: run.changed(),
    "refresh": lambda run, query: run.refresh(),
}
"""What `api/<name>` answers, as JSON, under a run's page."""


class Viewer(ThreadingHTTPServer):
    """Serves the run at `root`, or else lists and serves the runs in the folders directly under it."""

    def __init__(self, root: Path, opener: Opener, port: int = 0) -> None:
        self.root, self._opener = root, opener
        self.single = (root / MANIFEST).exists()
        self._open: OpenRun | None = None
        self._opening = threading.Lock()
        if self.single:
            self.run(root)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {error.strerror}. Name another with --port.") from None

    def server_bind(self) -> None:
        """Unlike HTTPServer's, this asks no name server for the name of loopback."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"

    def folders(self) -> dict[str, Path]:
        return {path.name: path for path in self.root.iterdir() if (path / MANIFEST).is_file()}

    def run(self, path: Path) -> OpenRun:
        """Only the run last asked for stays in memory."""
        with self._opening:
            if self._open is None or self._open.path != path:
                self._open = OpenRun(path, self._opener)
            return self._open

    def listing(self) -> dict[str, Any]:
        folders = sorted(self.folders().values(), key=lambda path: -(path / MANIFEST).stat().st_mtime)
        return {"folder": str(self.root), "runs": [{"folder": path.name, **_about(path)} for path in folders]}


def _about(path: Path) -> dict[str, str]:
    try:
        manifest = RunFolder(path).manifest
    except InputError as error:
        return {"facts": "cannot be read", "description": str(error)}
    last = [f"{each.status}, {each.started:%Y-%m-%d %H:%M} UTC" for each in manifest.invocations[-1:]]
    models = ", ".join(manifest.models) if len(manifest.models) <= 3 else f"{len(manifest.models)} models"
    return {"facts": " · ".join(filter(None, [*last, models])), "description": manifest.description}


class _Handler(BaseHTTPRequestHandler):
    server: Viewer

    def do_GET(self) -> None:
        if not self._is_own():
            self._send(HTTPStatus.FORBIDDEN, _TEXT, f"This viewer answers only its own pages, at {self.server.url}")
            return
        try:
            answer = self._answer()
        except InputError as error:
            self._send(HTTPStatus.UNPROCESSABLE_ENTITY, _TEXT, str(error))
        except Exception as error:
            _log.warning(text := f"The viewer failed on {self.path}: {type(error).__name__}: {error}")
            self._send(HTTPStatus.INTERNAL_SERVER_ERROR, _TEXT, text)
        else:
            self._send(
                *((HTTPStatus.OK, *answer) if answer else (HTTPStatus.NOT_FOUND, _TEXT, "There is no such page."))
            )

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each."""

    def _is_own(self) -> bool:
        """Another site can reach loopback through a name of its own or from its page, and may do neither."""
        hosts = [f"{name}:{self.server.server_port}" for name in ("127.0.0.1", "localhost")]
        own_page = self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        return self.headers.get("Host") in hosts and (own_page or self.headers.get("Sec-Fetch-Mode") == "navigate")

    def _answer(self) -> tuple[str, str | bytes] | None:
        viewer, url = self.server, urlsplit(self.path)
        steps = [unquote(step) for step in url.path.split("/")[1:]]
        if steps == ["vega.js"]:
            return _SCRIPT, page.vega_script()
        if viewer.single:
            return self._of_run(viewer.root, steps, dict(parse_qsl(url.query)))
        match steps:
            case [""]:
                return _HTML, page.render("Runs", {"served": ["runs"]}, served=True)
            case ["api", "runs"]:
                return _JSON, page.encode(viewer.listing())
            case ["runs", name, *rest] if name in viewer.folders():
                return self._of_run(viewer.folders()[name], rest, dict(parse_qsl(url.query)))
        return None

    def _of_run(self, path: Path, steps: list[str], query: Query) -> tuple[str, str | bytes] | None:
        match steps:
            case [""]:
                run = self.server.run(path)
                run.refresh()
                data = {"served": list(ROUTES), "listed": not self.server.single}
                return _HTML, page.render(run.results.manifest.name, data, served=True)
            case ["api", name] if name in ROUTES:
                return _JSON, page.encode(ROUTES[name](self.server.run(path), query))
        return None

    def _send(self, status: HTTPStatus, kind: str, content: str | bytes) -> None:
        body = content.encode(errors="replace") if isinstance(content, str) else content
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("X-Frame-Options", "DENY")
            self.send_header("Cross-Origin-Resource-Policy", "same-origin")
            self.end_headers()
            self.wfile.write(body)
