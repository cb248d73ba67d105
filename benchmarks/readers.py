"""Time load_series beside aeon's readers, and from_long and segment beside pandas and numpy.

    python benchmarks/readers.py [--large N_SERIES]

A ratio above 1 means that tsfeat is faster. The plain peers check nothing.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from aeon.datasets import load_from_arff_file, load_from_ts_file, load_from_tsv_file
from common import header, row, seconds
from numpy.lib.stride_tricks import sliding_window_view

from tsfeat.datasets import from_long, load_series, make_series, segment


def files(n_series, length):
    """Yield each format's name and a file's text."""
    X, y = make_series(n_series, 3, length, random_state=0)
    fields = [[[f"{value:.8g}" for value in channel] for channel in x] for x in X.tolist()]

    def text(head, line):
        return head + "".join(line(x, y[i], i) + "\n" for i, x in enumerate(fields))

    def ts(channels=1, equal=True, stamps=False):
        lines = f"@problemName made\n@timeStamps {stamps}\n@missing false\n"
        lines += f"@univariate {channels == 1}\n@dimensions {channels}\n@equalLength {equal}\n"
        lines += f"@seriesLength {length}\n" * equal
        return (lines + "@classLabel true 0 1 2\n@data\n").lower()

    def joined(x, mark):
        return mark.join(map(",".join, x))

    def stamped(x):
        return ",".join(f"({t},{value})" for t, value in enumerate(x[0]))

    attributes = "".join(f"@attribute att{t} numeric\n" for t in range(length))
    target = "@attribute target {0,1,2}\n@data\n"
    plain = f"@relation made\n{attributes}{target}"
    nested = f"@relation made\n@attribute x relational\n{attributes}@end x\n{target}"
    formats = {
        ".ts": (ts(), lambda x, c, i: f"{joined(x[:1], '')}:{c}"),
        ".ts, 3 channels": (ts(3), lambda x, c, i: f"{joined(x, ':')}:{c}"),
        ".ts, unequal": (ts(equal=False), lambda x, c, i: f"{','.join(x[0][i % 20 :])}:{c}"),
        ".ts, timestamps": (ts(stamps=True), lambda x, c, i: f"{stamped(x)}:{c}"),
        ".tsv": ("", lambda x, c, i: "\t".join([str(c), *x[0]])),
        ".txt": ("", lambda x, c, i: "  ".join(["", str(c), *x[0]])),
        ".arff": (plain, lambda x, c, i: f"{joined(x[:1], '')},{c}"),
        ".arff, relational": (nested, lambda x, c, i: "'" + joined(x, "\\n") + f"',{c}"),
    }
    for name, (head, line) in formats.items():
        yield name, text(head, line)


READERS = {
    ".ts": ("aeon", load_from_ts_file),
    ".tsv": ("aeon", load_from_tsv_file),
    ".txt": ("numpy", np.loadtxt),  # aeon has no reader for it
    ".arff": ("aeon", load_from_arff_file),
}


def compare(task, size, ours, peer_name, peer, repeats):
    mine = seconds(ours, repeats)
    try:
        theirs = seconds(peer, repeats)
    except (ValueError, OSError):
        row(task, size, 1e3 * mine, peer_name, "cannot read it", "")
    else:
        row(task, size, 1e3 * mine, peer_name, 1e3 * theirs, theirs / mine)


def time_from_long(n_ids, repeats):
    X, y = make_series(n_ids, 3, 10, random_state=0)
    table = pd.DataFrame(X.transpose(0, 2, 1).reshape(-1, 3), columns=list("uvw"))
    table = table.assign(id=table.index // 10, t=table.index % 10, label=np.repeat(y, 10))
    table = table.sample(frac=1, random_state=0)

    def plain():
        ordered = table.sort_values(["id", "t"])
        values = ordered[list("uvw")].to_numpy().reshape(n_ids, -1, 3).transpose(0, 2, 1)
        return values.copy(), ordered.groupby("id")["label"].first()

    ours = partial(from_long, table, id="id", time="t", channels=list("uvw"), label="label")
    compare("from_long", f"{len(table):,} rows", ours, "pandas", plain, repeats)


def time_segment(length, repeats):
    recordings = list(make_series(4, 3, length, random_state=0)[0])
    t = np.arange(length) / 50 + np.random.default_rng(0).uniform(0, 0.005, length)

    def cut(arrays):
        views = [sliding_window_view(x, 128, axis=1)[:, ::64] for x in arrays]
        return np.concatenate([view.transpose(1, 0, 2) for view in views])

    def resample_and_cut():
        grid = np.arange(t[0], t[-1], 1 / 50)
        return cut([np.array([np.interp(grid, t, channel) for channel in x]) for x in recordings])

    size = f"4 x 3 x {length:,}"
    ours = partial(segment, recordings, 128, step=64)
    compare("segment", size, ours, "numpy", partial(cut, recordings), repeats)
    ours = partial(ours, times=[t] * 4, rate=50, max_gap=1)
    compare("segment, resampled", size, ours, "numpy", resample_and_cut, repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, default=4000, help="series in a large file")
    large = parser.parse_args().large
    header("task", "size", "tsfeat (ms)", "peer", "peer (ms)", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for n_series, length, repeats in ((30, 100, 20), (large, 500, 3)):
            for name, text in files(n_series, length):
                path = Path(folder, "made" + name.partition(",")[0])
                path.write_text(text)
                peer_name, peer = READERS[path.suffix]
                ours, theirs = partial(load_series, path), partial(peer, str(path))
                compare(name, f"{n_series:,} x {length}", ours, peer_name, theirs, repeats)
    for scale, repeats in ((4, 20), (large, 3)):
        time_from_long(25 * scale, repeats)
        time_segment(250 * scale, repeats)


if __name__ == "__main__":
    main()
