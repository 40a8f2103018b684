from report.conftest import chromium, page  # noqa: F401
