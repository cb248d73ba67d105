"""The examples, and the Python blocks of the README and the manual, run."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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
    program = "\n".join(BLOCK.findall(path.read_text("utf-8")))
    exec(compile(program, str(path), "exec"), {})
    promised = re.findall(r"^print\(.*\)  # (.*)$", program, re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines() == promised
