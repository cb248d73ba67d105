"""Draw the pictures of the manual's job and method pages, from synthetic data.

`python docs/images/draw.py [NAME ...]` writes them beside this file. A job's picture shows the data
and the results of that page's own code.
"""

import argparse
import contextlib
import io
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle
from PIL import Image
from scipy.linalg import hankel
from scipy.signal import periodogram
from sklearn.metrics import precision_recall_curve

from tsfeat import ALTTransformer, PRISMClassifier
from tsfeat.alt.default._signals import signal_of
from tsfeat.datasets import make_series

HERE = Path(__file__).resolve().parent
WIDTH = 9  # inches, which at 100 dots each is about the page's width
STYLE = {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
}
RHYTHMS = {"slow": 24, "medium": 12, "fast": 6}  # the periods of make_series' classes


def run_page(name):
    """Return the variables that a job's page leaves behind."""
    text = (HERE.parent / "jobs" / f"{name}.md").read_text("utf-8")
    variables = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)), variables)
    return argparse.Namespace(**variables)


def windows():
    page = run_page("windows")
    figure, axes = plt.subplots(2, 3, figsize=(WIDTH, 3.4), sharex=True, sharey=True)
    for subject, row in enumerate(axes):
        for ax, activity in zip(row, page.gaits, strict=True):
            window = page.X[(page.subjects == subject) & (page.y == activity)][0]
            ax.plot(page.t, window.T + np.array([5, 0, -5]))
            ax.set(title=f"Subject {subject}: {activity}", yticks=[5, 0, -5], yticklabels="xyz")
    figure.supxlabel("Time (s)", fontsize="medium")
    return figure


def recording():
    return run_page("recording").picture.figure_


def rare_event():
    page = run_page("rare-event")
    figure, (beats, curve) = plt.subplots(1, 2, figsize=(WIDTH, 3.2))
    t = (np.arange(page.X.shape[2]) - page.X.shape[2] // 2) / 100
    for chosen, label, colour in [(~page.y, "normal", "C0"), (page.y, "abnormal", "C3")]:
        beats.plot(t, page.X[chosen][:: chosen.sum() // 8, 0].T, color=colour, alpha=0.2)
        beats.plot(t, page.X[chosen, 0].mean(axis=0), color=colour, linewidth=2, label=label)
    beats.set(title="Some beats, and each class's mean", xlabel="Time from the peak (s)")
    beats.legend()

    precision, recall, levels = precision_recall_curve(page.y, page.probability)
    curve.plot(recall, precision, color="black")
    for level, label in [(0.5, "the level of predict"), (page.level, "the chosen level")]:
        at = levels.searchsorted(level)
        curve.plot(recall[at], precision[at], "o", markersize=8, label=label)
    curve.set(title="Every alarm level, on unseen patients", xlabel="Recall", ylabel="Precision")
    curve.legend(loc="lower left")
    return figure


def vibration():
    page = run_page("vibration")
    states = ["healthy", "misaligned", "bearing"]
    figure, axes = plt.subplot_mosaic([states, ["alarm"] * 3], figsize=(WIDTH, 4))
    for state in states:
        axes[state].plot(page.X[page.y == state][0, 0, :100], color="black", linewidth=0.8)
        axes[state].set(title=state.capitalize(), xlabel="Time (ms)", yticks=[])
    ax = axes["alarm"]
    ax.axvspan(20, 25, color="C3", alpha=0.12, label="the bearing knocks")
    ax.plot(
        np.arange(len(page.watched)) / 4,
        page.watched,
        ".",
        color="black",
        label="a window's distance from healthy",
    )
    ax.axhline(page.level, color="C3", label="alarm level")
    ax.set(xlabel="Time (s)", ylabel="Distance")
    ax.legend(loc="upper left")
    return figure


def regression():
    page = run_page("regression")
    layout = [["low", "fit"], ["high", "fit"]]
    figure, axes = plt.subplot_mosaic(layout, figsize=(WIDTH, 3.4), width_ratios=[3, 2])
    for name, row in [("low", page.y.argmin()), ("high", page.y.argmax())]:
        axes[name].plot(page.t, page.X[row], color="black", linewidth=0.8)
        axes[name].set(title=f"{page.y[row]:.0f} beats a minute", yticks=[])
    axes["high"].set_xlabel("Time (s)")
    axes["fit"].axline((90, 90), slope=1, color="grey")
    axes["fit"].scatter(page.y, page.predicted, s=9, c=page.subjects, cmap="tab10")
    axes["fit"].set(title="Unseen subjects, by colour", xlabel="True rate", ylabel="Predicted rate")
    return figure


def device():
    page = run_page("device")
    window = page.X[page.test][0]
    figure, (signal, flat, answer) = plt.subplots(
        1, 3, figsize=(WIDTH, 2.5), width_ratios=[3, 5, 2]
    )
    n = window.shape[1]
    for channel, values in enumerate(window):
        signal.plot(values - 7 * channel, linewidth=0.8)
        flat.plot(channel * n + np.arange(n), values, linewidth=0.8)
    signal.set(title="1. A window", xlabel="Time point", yticks=[0, -7, -14], yticklabels="xyz")
    flat.set(title="2. The array that C reads", xlabel="Index", xticks=n * np.arange(4), yticks=[])
    probabilities = np.empty(3, dtype=np.float32)
    page.predict(window.astype(np.float32).ctypes, probabilities.ctypes)
    answer.bar(page.model.classes_, probabilities, color="grey")
    answer.set(title="3. Its answer", ylabel="Probability", ylim=(0, 1))
    return figure


def law():
    t, step, start = np.arange(240), 3, 31
    periods = np.where((t >= 100) & (t < 170), 9, 30)
    source, other = np.sin(2 * np.pi * t[:70] / 30), np.sin(2 * np.pi * np.cumsum(1 / periods))
    places = start + step * np.arange(5)
    values, vectors = np.linalg.eigh(hankel(source[places[:3]], source[places[2:]]))
    weights = vectors[:, np.abs(values).argmin()]
    weights *= np.sign(weights[0])
    response = sum(w * other[j * step :][: len(t) - 2 * step] for j, w in enumerate(weights))

    layout = [["source", "other"], ["law", "response"]]
    figure, axes = plt.subplot_mosaic(layout, figsize=(WIDTH, 3.8), width_ratios=[1, 2])
    axes["source"].plot(source, color="black")
    axes["source"].plot(places, source[places], "o", color="C1")
    axes["source"].set(title="1. Points of a training series", yticks=[])
    bars = axes["law"].bar(["x[t]", f"x[t + {step}]", f"x[t + {2 * step}]"], weights, color="C1")
    axes["law"].bar_label(bars, fmt="%.2f", padding=3)
    axes["law"].axhline(0, color="black", linewidth=0.8)
    axes["law"].set(title="2. Their law: three weights", yticks=[], ylim=(-1.1, 0.8))
    axes["other"].plot(other, color="black")
    axes["other"].set(title="3. Another series", yticks=[])
    axes["response"].sharex(axes["other"])
    axes["response"].plot(t[step:-step], response, color="C1")
    axes["response"].set(title="4. The law's response to it", xlabel="Time point", yticks=[0])
    return figure


def families():
    rng, t = np.random.default_rng(0), np.arange(160)
    wave = np.sin(2 * np.pi * t / 32)
    knocks = np.exp(-(t % 53) / 7) * np.sin(2 * np.pi * t / 4)
    x = np.array([0.8 * wave + 1.5 * knocks + 2.5, 0.4 * wave - 1])
    x = (x + rng.normal(0, 0.03, x.shape)).astype(np.float32)

    figure, axes = plt.subplots(2, 3, figsize=(WIDTH, 4.2))
    axes[1, 2].set_axis_off()
    for ax, name in zip(axes[0], ["laws", "shape", "envelope"], strict=True):
        lines = ax.plot(signal_of(name, x[None], np.array([len(t)]))[0].T)
        ax.set(title=name, xlabel="Time point")
    frequencies, power = periodogram(x, window="cosine")
    axes[1, 0].semilogy(frequencies[1:], power[:, 1:].T)
    axes[1, 0].set(title="spectrum", xlabel="Cycles per time point", ylabel="Power")
    axes[1, 0].set_ylim(bottom=1e-4)
    axes[1, 1].plot(*np.diff(x.reshape(2, -1, 4).mean(axis=2)), ".", color="black")
    axes[1, 1].set(title="covariance", xlabel="Change in channel 0", ylabel="Change in channel 1")
    labels = ["channel 0: a wave with knocks", "channel 1: a weaker wave"]
    axes[1, 2].legend(lines, labels, loc="center")
    return figure


def votes():
    X, y = make_series(n_series=153, noise=0.7, random_state=0)
    alt = ALTTransformer(random_state=0).fit(X[3:], y[3:])
    describe = ALTTransformer(output="scaled", random_state=0).fit(X[3:], y[3:])
    figure, axes = plt.subplots(3, 3, figsize=(WIDTH, 3.4), sharex="col", width_ratios=[3, 3, 2])
    rows = zip(axes, RHYTHMS, X, describe.transform(X[:3]), alt.transform(X[:3]), strict=False)
    for (series, strip, bars), name, x, features, vote in rows:
        series.plot(x[0], color="black", linewidth=0.8)
        series.set(ylabel=name, yticks=[])
        strip.bar(range(60), features[:6000:100], color="grey")
        strip.set(ylim=(-3, 3), xticks=[], yticks=[])
        bars.bar(list(RHYTHMS), vote, color=["C0", "C1", "C2"])
        bars.axhline(0, color="black", linewidth=0.8)
        bars.set_ylim(-1, 1)
    for ax, title in zip(axes[0], ["Series", "60 of its features", "Its votes"], strict=True):
        ax.set_title(title)
    return figure


def small_prism(**parameters):
    """Three filters are few enough to draw."""
    X, y = make_series(n_series=600, noise=1.0, random_state=0)
    sizes = {"kernel_sizes": (21, 51, 71), "n_filters": 1, "embed_dim": 16}
    return PRISMClassifier(**sizes, **parameters, random_state=0).fit(X, y)


def prism_filters():
    untrained, trained = small_prism(max_epochs=1, learning_rate=1e-9), small_prism()
    figure, axes = plt.subplots(3, 3, figsize=(WIDTH, 4), sharex="col", width_ratios=[2, 2, 3])
    for row, size, *both in zip(
        axes, trained.kernel_sizes, untrained.filters_[0], trained.filters_[0], strict=True
    ):
        inside = np.arange(size) - size // 2
        for ax, taps, colour in zip(row, both, ["darkgrey", "C0"], strict=False):
            ax.plot(inside, taps[len(taps) // 2 + inside], color=colour)
            ax.set_yticks([])
            row[2].plot(np.fft.rfftfreq(1024), np.abs(np.fft.rfft(taps, 1024)), color=colour)
        row[0].set_ylabel(f"{size} weights")
        row[2].set(xlim=(0, 0.25), yticks=[])
        for period in RHYTHMS.values():
            row[2].axvline(1 / period, color="C1", linestyle=":")
    row[2].set_xticks([1 / period for period in RHYTHMS.values()], list(RHYTHMS))
    row[2].set_xlabel("Frequency, with those of the three classes")
    row[0].set_xlabel("Time points from the centre")
    row[1].set_xlabel("Time points from the centre")
    for ax, title in zip(
        axes[0], ["Before training", "After", "What it lets through"], strict=True
    ):
        ax.set_title(title)
    return figure


def prism_stages():
    import torch

    from tsfeat.prism import PRISM

    prism = small_prism()
    x = make_series(n_series=1, random_state=1)[0][0]
    z = (x - prism.center_) / prism.scale_
    front = PRISM(1, prism.kernel_sizes, 1, embed_dim=prism.embed_dim, pool=False).eval()
    weights = {name.split(".")[-1]: torch.tensor(w) for name, w in prism.weights_.items()}
    front.load_state_dict({name: weights[name] for name in front.state_dict()})
    tokens = front(torch.tensor(z[None], dtype=torch.float32))[0, 0].detach().numpy()

    figure, axes = plt.subplots(1, 5, figsize=(WIDTH, 2.6), width_ratios=[4, 4, 4, 0.7, 3])
    series, filtered, grid, mean, answer = axes
    series.plot(x[0], color="black", linewidth=0.8)
    series.set(title="1. A series", xlabel="Time point", yticks=[])
    for f, taps in enumerate(prism.filters_[0]):
        filtered.plot(np.convolve(z[0], taps, "same") - 16 * f, color="C0")
    filtered.set(title="2. Filtered", xlabel="Time point", yticks=[])
    colours = {"aspect": "auto", "cmap": "Blues", "vmin": tokens.min(), "vmax": tokens.max()}
    grid.imshow(tokens.T, **colours)
    grid.set(title="3. A token per patch", xlabel="Patch", yticks=[])
    # The same patch, in the filters' outputs and as a token
    patch, stride = 10, prism.patch_size // 2
    filtered.axvspan(patch * stride, patch * stride + prism.patch_size, color="C1", alpha=0.3)
    grid.add_patch(Rectangle((patch - 0.5, -0.5), 1, prism.embed_dim, fill=False, color="C1", lw=2))
    mean.imshow(tokens.mean(axis=0)[:, None], **colours)
    mean.set(title="4. Mean", xticks=[], yticks=[])
    answer.bar(list(RHYTHMS), prism.predict_proba(x[None])[0], color="grey")
    answer.set(title="5. Probabilities", ylim=(0, 1), yticks=[0, 1])
    return figure


def save(figure, name):
    """A palette of 64 colours makes the file about a third as large."""
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=100)
    picture = Image.open(buffer).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    picture.save(HERE / f"{name}.png", optimize=True)


if __name__ == "__main__":
    jobs = [windows, recording, rare_event, vibration, regression, device]
    methods = [law, families, votes, prism_filters, prism_stages]
    pictures = {draw.__name__.replace("_", "-"): draw for draw in jobs + methods}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(pictures)}; by default, all")
    with plt.rc_context(STYLE):
        for name in parser.parse_args().names or pictures:
            save(pictures[name](), name)
