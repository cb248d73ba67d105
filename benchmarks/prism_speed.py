"""PRISM against the same network in literal torch layers, on equal threads."""

import argparse
from pathlib import Path

import torch
from common import header, load, row, seconds
from torch import nn

from tsfeat import PRISMClassifier


class Literal(nn.Module):
    """With `paper`, BatchNorm and a head on the channel mean; otherwise our default's shape."""

    def __init__(self, C, n_classes, paper, sizes=(11, 21, 51, 71), n=6, D=128):
        super().__init__()
        F, self.paper = n * len(sizes), paper
        self.halves = nn.ParameterList(torch.randn(C * n, 1, k // 2 + 1) for k in sizes)
        self.tokens = nn.Sequential(
            nn.Conv1d(C * F, C * F, 8, stride=4, groups=C * F),
            nn.Conv1d(C * F, C * D, 1, groups=C),
            nn.BatchNorm1d(C * D) if paper else nn.Identity(),
            nn.ReLU(),
            nn.Dropout(0.1),
        )
        self.norm, self.head = nn.LayerNorm(D), nn.Linear(D if paper else C * D, n_classes)

    def forward(self, x):
        C, bands = x.shape[1], []
        for half in self.halves:
            taps = nn.functional.normalize(torch.cat([half[..., 1:].flip(2), half], 2), dim=2)
            bands.append(
                nn.functional.conv1d(x, taps, padding="same", groups=C).unflatten(1, (C, -1))
            )
        tokens = self.tokens(torch.cat(bands, 2).flatten(1, 2)).unflatten(1, (C, -1))
        pooled = self.norm(tokens.mT).mean(2)
        return self.head(pooled.mean(1) if self.paper else pooled.flatten(1))


def train(network, X, y, batch_size):
    optimizer = torch.optim.AdamW(network.train().parameters(), 1e-3, weight_decay=1e-4)
    for rows in torch.randperm(len(X)).split(batch_size):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(X[rows]), y[rows], label_smoothing=0.1).backward()
        optimizer.step()


@torch.inference_mode()
def predict(network, X):
    return torch.cat([network(batch).argmax(1) for batch in X.split(64)])


def compare(path):
    X, labels, X_test, _ = load(path)
    model = PRISMClassifier(max_epochs=1, max_tokens=None, random_state=0).fit(X, labels)
    x, y = torch.tensor(X), torch.tensor(model.classes_.searchsorted(labels))
    paper, same = (Literal(X.shape[1], len(model.classes_), paper) for paper in (True, False))
    cut, n_steps = len(X) * 4 // 5, -(-len(X) // 64)

    def paper_epoch():
        train(paper, x[:cut], y[:cut], 16)
        predict(paper.eval(), x[cut:])

    lines = {
        "`fit`, against 100 epochs of the paper's protocol": (
            100 * seconds(paper_epoch, 2),
            seconds(lambda: PRISMClassifier(random_state=0).fit(X, labels), 1),
        ),
        "a training step on 64 series": (
            seconds(lambda: train(same, x[:1280], y[:1280], 64), 2) / 20,
            seconds(lambda: model.fit(X, labels), 2) / n_steps,
        ),
    }
    same.eval()
    for test, repeats in [(X_test[:1], 200), (X_test, 3)]:
        lines[f"`predict`, {len(test):,} series"] = (
            seconds(lambda test=test: predict(same, torch.from_numpy(test)), repeats),
            seconds(lambda test=test: model.predict(test), repeats),
        )
    for name, (peer, own) in lines.items():
        row(path.stem, name, 1e3 * peer, 1e3 * own, peer / own)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sets", nargs="+", type=Path, help=".npz files")
header("set", "work", "literal ms", "tsfeat ms", "ratio")
for path in parser.parse_args().sets:
    compare(path)
