"""Draw accuracy against time, from what field.py and peers.py wrote with --record."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("results", type=Path, metavar="CSV")
parser.add_argument("picture", type=Path)
args = parser.parse_args()

results = pd.read_csv(args.results, names=["data", "name", "seconds", "accuracy"])
panels = results.drop_duplicates(["data", "name"], keep="last").groupby("data", sort=False)
figure, axes = plt.subplots(1, len(panels), figsize=(9, 3.6), layout="constrained", squeeze=False)
for ax, (data, points) in zip(axes[0], panels, strict=True):
    for _, name, seconds, accuracy in points.itertuples(index=False):
        is_ours = name.startswith(("ALT", "PRISM"))
        ax.scatter(seconds, accuracy, s=55, color="C3" if is_ours else "0.4")
        place = (5, -10) if name == "ALT" else (7, 0)  # the pipeline's point may lie on it
        ax.annotate(name, (seconds, accuracy), place, textcoords="offset points", va="center")
    title, measure = data.split(": ")
    ax.set(xscale="log", title=title, xlabel="Seconds to fit and predict", ylabel=f"Mean {measure}")
    ax.set_xlim(points.seconds.min() / 1.6, points.seconds.max() * 25)
    ax.margins(y=0.12)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.grid(alpha=0.3)
figure.savefig(args.picture, dpi=100)
