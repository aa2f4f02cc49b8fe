import logging
import os
import shutil
import signal
import sys
from dataclasses import dataclass

import hypothesis
import pytest

from pairwright.cli import main
from tests.loopback.server import Provider
from tests.support import KEY

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None
)
hypothesis.settings.load_profile("seeded")


class _SkipsModels:
    """Ends a test, or a file of tests, where it first reaches for a model or a browser."""

    def find_spec(self, name, *_):
        if name in ("torch", "playwright"):
            pytest.skip(f"It needs {name}.", allow_module_level=True)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip the tests that need a model or a browser.")


def pytest_configure(config):
    if config.getoption("--quick"):
        sys.meta_path.insert(0, _SkipsModels())


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own ledger and folder, and none of the developer's keys."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "DASHSCOPE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PAIRWRIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def provider(monkeypatch):
    """Both `qwen:` and `openai:` lead to it."""
    monkeypatch.setattr("pairwright.llm_match.providers.attempts._back_off", lambda tries: 0.02)
    with Provider() as server:
        for name in ("OPENAI", "DASHSCOPE"):
            monkeypatch.setenv(f"{name}_BASE_URL", server.url)
            monkeypatch.setenv(f"{name}_API_KEY", KEY)
        yield server


@pytest.fixture(params=["openai:some-model", "qwen:qwen-plus", "qwen:qwen-plus,protocol=native"])
def hosted(request, provider):
    """A spec for each SDK and protocol."""
    return request.param


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process. An unexpected exception fails the test."""
    log = logging.getLogger("pairwright")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["pairwright", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Result(ending.value.code, *capsys.readouterr())

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    from tests.tiny_models import write_encoder

    return write_encoder(tmp_path_factory.mktemp("bert"), "bert")


@pytest.fixture(scope="session")
def tiny_qwen(tmp_path_factory):
    from tests.tiny_models import write_qwen

    return write_qwen(tmp_path_factory.mktemp("qwen"))


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    executable = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])
