"""The examples, and the Python blocks of the README and the manual, run."""

import re
import runpy
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(
    r"^ *print\([^\n]*\)  # ([^\n]*)|^```output\n(.*?)^```", re.MULTILINE | re.DOTALL
)
DECIMAL = re.compile(r"\d+\.\d+")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example_succeeds(path, capsys):
    runpy.run_path(str(path))
    assert float(re.search(r"accuracy: ([\d.]+)", capsys.readouterr().out)[1]) >= 0.9


@pytest.mark.parametrize(
    "path", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_page_prints_what_it_says(path, capsys):
    text = path.read_text("utf-8")
    program = "\n".join(BLOCK.findall(text))
    if '"cc ' in program and not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    exec(compile(program, str(path), "exec"), {})
    promised = []
    for comment, block in OUTPUT.findall(text):
        promised += [comment] if comment else [f"about {line}" for line in block.splitlines()]
    assert promised
    for line, promise in zip(capsys.readouterr().out.splitlines(), promised, strict=True):
        if promise.startswith("about "):
            assert words(line) == [near(word) for word in words(promise)[1:]]
        else:
            assert line == promise


def words(line):
    return [float(word) if DECIMAL.fullmatch(word) else word for word in line.split()]


def near(word):
    """Scores move a little with the processor and the libraries' versions."""
    if isinstance(word, str):
        return word
    return pytest.approx(word, abs=0.06 if word <= 1 else max(0.5, 0.05 * word))
