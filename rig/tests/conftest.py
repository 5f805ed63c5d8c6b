"""The binary and the mail servers, each made once for all tests."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import Browser, sync_playwright

from fixtures.binary import build
from fixtures.hosted import Service
from mailstack.stack import Stack
from tests.chromium import QUIET_CHROMIUM


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--binary", type=Path, help="test this binary, not a new debug build")


@pytest.fixture(scope="session")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session")
def binary(pytestconfig: pytest.Config) -> Path:
    return Path(pytestconfig.getoption("binary") or build("dev")).resolve()


@pytest.fixture(scope="session")
def stacks() -> Iterator[Callable[[str], Stack]]:
    with ExitStack() as cleanup:
        yield cache(lambda setup: cleanup.enter_context(Stack(setup)))


@pytest.fixture
def stack(stacks: Callable[[str], Stack]) -> Stack:
    return stacks("dovecot")


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)


@pytest.fixture
def service(binary: Path, stack: Stack) -> Iterator[Service]:
    with ExitStack() as cleanup:
        yield Service(binary, stack, cleanup)
