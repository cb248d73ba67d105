"""Flash, RAM and instructions per window on an emulated Cortex-M4, beside accuracy.

Needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm. Flash is the whole
firmware, with libm and the small harness. RAM is its static data, which includes the window, and
the deepest stack. Instructions are those of the slowest window.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import header, load, row

from tsfeat import ALTTransformer, PRISMClassifier, to_c

HARNESS = Path(__file__).resolve().parent / "cortex_m4"
COMPILE = [
    *("arm-none-eabi-gcc", "-std=c99", "-O2", "-Wall", "-Werror", "-I."),
    *("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    *("-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections", "-T", HARNESS / "memory.ld"),
    *(HARNESS / "harness.c", "model.c", "-lm", "-o", "model.elf"),
]
# With -icount the board's clock advances by instructions, whatever the host's speed.
EMULATE = [
    *("qemu-system-arm", "-machine", "mps2-an386", "-icount", "shift=0", "-semihosting"),
    *("-display", "none", "-monitor", "none", "-serial", "none", "-kernel", "model.elf"),
]
SMALL = {"kernel_sizes": (11, 21, 41), "mix_channels": True}
MODELS = {
    "prism-tiny": PRISMClassifier(**SMALL, n_filters=2, embed_dim=16),
    "prism-small": PRISMClassifier(**SMALL, n_filters=5, embed_dim=32),
    "prism-default": PRISMClassifier(),
    "alt-64": ALTTransformer(families=["laws"], max_laws=64),
    "alt-256": ALTTransformer(max_laws=256),
    "alt-512": ALTTransformer(max_laws=512),
}


def run_on_board(model, X):
    """Return the labels, the bytes of flash and of RAM, and the most instructions for a window."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        to_c(model, folder / "model.c")
        X.astype("<f4").tofile(folder / "windows.bin")
        subprocess.run(COMPILE, cwd=folder, check=True)
        subprocess.run(EMULATE, cwd=folder, check=True)
        sizes = subprocess.check_output(["arm-none-eabi-size", folder / "model.elf"], text=True)
        records = np.fromfile(folder / "results.bin", "<i4").reshape(-1, 3)
    code, data, zeroed = map(int, sizes.splitlines()[1].split()[:3])
    known_instructions, known_ticks, _ = records[0]
    indices, ticks, stack = records[1:].T
    if len(indices) != len(X) or indices.min() < 0:
        raise SystemExit("The board did not label every window. They must be whole, without NaN.")
    instructions = ticks.max() * (known_instructions / known_ticks)
    return model.classes_[indices], code + data, data + zeroed + stack.max(), instructions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="an .npz file")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for tool in (COMPILE[0], EMULATE[0]):
        if not shutil.which(tool):
            raise SystemExit(f"{tool} is not installed. --help names the packages.")
    X, y, X_test, y_test = load(arguments.set)

    header("model", "accuracy", "same label", "flash kB", "RAM kB", "million instructions")
    for name in arguments.models:
        model = MODELS[name].set_params(random_state=arguments.seed).fit(X, y)
        labels, flash, ram, instructions = run_on_board(model, X_test)
        same = np.mean(labels == model.predict(X_test))
        costs = f"{flash / 1e3:.1f}", f"{ram / 1e3:.1f}", f"{instructions / 1e6:.2f}"
        row(name, np.mean(labels == y_test), same, *costs)
        if same < 0.99:
            raise SystemExit("The board and the estimator disagree on more than 1% of windows.")


if __name__ == "__main__":
    main()
