"""Compiled kernels are cached, and never outlive a source that they were built from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tsfeat._core import compiling

FILES = {
    "sizes.py": "STEP = 1\n",
    "unrelated.py": "OTHER = 1\n",
    "helpers.py": """
from tsfeat._core.compiling import inline
from tsfeat.sizes import STEP

@inline
def advance(x):
    return x + STEP
""",
    "kernels.py": """
from tsfeat import (
    helpers,
)
from tsfeat._core.compiling import kernel

@kernel
def run(x):
    return helpers.advance(x)
""",
}


def test_the_cache_follows_helpers_and_constants_in_other_files(tmp_path):
    package = tmp_path / "tsfeat"
    (package / "_core").mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(compiling.__file__, package / "_core")
    for name, source in FILES.items():
        (package / name).write_text(source)

    def result_and_hits_after(name, old, new):
        (package / name).write_text(FILES[name].replace(old, new))
        program = "from tsfeat.kernels import run; print(run(10), len(run.stats.cache_hits))"
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-Bc", program], env=env, text=True).split()

    assert result_and_hits_after("unrelated.py", "1", "2") == ["11", "0"]
    assert result_and_hits_after("unrelated.py", "1", "3") == ["11", "1"]
    assert result_and_hits_after("sizes.py", "1", "2") == ["12", "0"]
    assert result_and_hits_after("helpers.py", "+", "-") == ["8", "0"]


def test_the_package_has_no_relative_import_which_the_cache_would_miss():
    sources = list(Path(compiling.__file__).parents[1].rglob("*.py"))
    assert sources
    assert not [path for path in sources if b"\nfrom ." in path.read_bytes()]
