import shutil
import subprocess
import sys

import pytest
import torch
import toys
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def one_torch_thread():
    """Beside another test process, PyTorch's threads mostly wait for each other."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def marians(tmp_path_factory):
    """The folders of three models with one vocabulary and different shapes."""
    root = tmp_path_factory.mktemp("marians")
    for seed, sizes in enumerate([(32, 2, 2), (64, 1, 1), (48, 1, 3)]):
        toys.marian(root / f"m{seed}", seed, sizes=sizes)
    return sorted(root.iterdir())


@pytest.fixture
def run(tmp_path):
    """Run the command in a new process, in the test's folder."""

    def run(*arguments, stdin="", status=0, **options):
        command = [sys.executable, "-m", "unisono", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", cwd=tmp_path, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, lines):
        (tmp_path / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The files of a training set, and of a dev set."""
    folder = tmp_path_factory.mktemp("corpus")
    return toys.write_corpus(folder, 2000), toys.write_corpus(folder, 50, seed=1, name="dev")


@pytest.fixture(scope="session")
def trained(tmp_path_factory, corpus):
    """A finished run that has learned the corpus."""
    from unisono import train

    folder = tmp_path_factory.mktemp("runs") / "run"
    train(*corpus[0], folder, dev=corpus[1], steps=250, save_steps=50, **toys.SMALL)
    return folder


@pytest.fixture(scope="session")
def polyglot(tmp_path_factory):
    """A model between "en" and each of "de" and "fr", both ways."""
    from unisono import train

    folder, corpora = tmp_path_factory.mktemp("runs"), []
    for seed, way in enumerate([("en", "de"), ("de", "en"), ("en", "fr"), ("fr", "en")]):
        files = toys.write_corpus(folder, 1000, seed, "".join(way), way)
        corpora.append({"source": files[0], "target": files[1], "source_language": way[0], "target_language": way[1]})
    settings = toys.SMALL | corpora[0] | {"steps": 400, "save_after": 1, "lanes": 1}
    train(output=folder / "polyglot", corpora=corpora[1:], **settings)
    return folder / "polyglot"


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser.new_page()
        browser.close()
