import pytest


@pytest.fixture(autouse=True)
def plain_screen(monkeypatch):
    """The same output whatever terminal the tests are started from."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
