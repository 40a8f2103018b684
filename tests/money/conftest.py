import pytest

import harness


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """These tests are about calls, and the report is most of what a small run costs."""
    monkeypatch.setattr(harness.Run, "analyze", lambda run: None)


@pytest.fixture
def model(server):
    """One of the server's models, with settings."""

    def make(name="subject", api="openai", label=None, **settings):
        return harness.Model(**dict(harness.Model.model_validate(server.model(name, api, label))) | settings)

    return make
