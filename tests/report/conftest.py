import pytest

from evalkit.data import Notes
from evalkit.report.findings import Findings

AWKWARD = [
    "[/s]",
    ":cat:",
    "$$",
    "$x^$",
    "_x",
    "_x_",
    "a|b",
    "a\\|b",
    "<b>",
    "`c`",
    "**b**",
    "&amp;",
    "@me",
    "#1",
    "猫",
]


@pytest.fixture
def awkward():
    """Labels that some format would take for markup."""
    return AWKWARD


@pytest.fixture
def findings():
    def make(*sections, body=None, panels=(), **more):
        return Findings("metrics", Notes(), {}, body or {}, sections, lambda: panels, **more)

    return make
