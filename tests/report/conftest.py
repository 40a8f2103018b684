import shutil
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from report.runs import make_run

from harness.api.run import results_of
from harness.report.server import Viewer

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def planning(tmp_path_factory):
    """A finished run that no test changes. One verdict on `asked` is unusable."""
    return make_run(tmp_path_factory.mktemp("runs") / "planning", unusable=[("clinic", "plain", 1)])


@pytest.fixture(scope="module")
def chromium():
    # Playwright keeps an event loop running in this thread, so it must be gone before other modules' tests start.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(chromium):
    """A browser page. `page.requested` lists what it loaded, and any error in its console fails the test."""
    page = chromium.new_page(viewport={"width": 1280, "height": 860})
    page.requested, errors = [], []
    page.on("request", lambda request: page.requested.append(request.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def serve():
    """Starts a viewer on a folder, and returns it."""
    with ExitStack() as stack:

        def start(root):
            viewer = stack.enter_context(Viewer(root, results_of))
            threading.Thread(target=viewer.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(viewer.shutdown)
            return viewer

        yield start
