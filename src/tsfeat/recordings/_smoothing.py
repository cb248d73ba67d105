"""Smoothing: each window's probabilities, weighed by what the other windows make likely.

Labels are taken for a Markov chain, as in a hidden Markov model. With `p` the inner estimator's
probabilities, `share` each class's share of the training windows and `neutral` the mean of `p`
over those, a window's evidence is `p / neutral`. Forward-backward gives the context
`c_t = P(label_t | evidence of all other windows)`, and the result is `p_t * c_t / share`,
normalised.

Two things differ from the textbook, and both protect short events and rare classes:

- Windows overlap, so the other windows' evidence is raised to the power `step / window`. A window's
  own evidence counts in full; tempered too, it would leave the commonest class to win.
- A context that knows nothing equals `share`, and leaves `p_t` as it is. So class weights in the
  inner estimator keep their effect.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from tsfeat._core.compiling import kernel
from tsfeat.datasets._recording import runs_of

# No window is surer than this against a class, so that one window cannot overrule all others.
_FLOOR = 1e-3


class Smoother(NamedTuple):
    transitions: np.ndarray  # (n_classes, n_classes), from one window's label to the next one's
    share: np.ndarray  # (n_classes,)
    neutral: np.ndarray  # (n_classes,)
    power: float
    reach: int  # windows to each side that are too close to count as others

    @classmethod
    def learn(
        cls, sequences: list[np.ndarray], neutral: np.ndarray, window: int, step: int
    ) -> "Smoother":
        """Count how labels follow each other. `sequences` has each recording's, by window."""
        n_classes = len(neutral)
        # One more stay, and one more change shared among the other classes, keep every order of
        # labels possible.
        counts = np.where(np.eye(n_classes, dtype=bool), 1.0, 1 / (n_classes - 1))
        for codes in sequences:
            np.add.at(counts, (codes[:-1], codes[1:]), 1)
        totals = np.bincount(np.concatenate(sequences), minlength=n_classes)

        firsts, run_lengths = zip(*map(runs_of, sequences), strict=True)
        labels = np.concatenate([s[first] for s, first in zip(sequences, firsts, strict=True)])
        lengths = np.concatenate(run_lengths)
        briefest = min(np.median(lengths[labels == code]) for code in range(n_classes))
        return cls(
            transitions=counts / counts.sum(axis=1, keepdims=True),
            share=totals / totals.sum(),
            neutral=np.maximum(neutral, _FLOOR),
            power=min(step / window, 1.0),
            reach=int(min(window / step / 8, briefest / 4)),
        )

    def smooth(self, p: np.ndarray) -> None:
        """Smooth one stretch's probabilities, (n_windows, n_classes), in place."""
        evidence = self._evidence(p)
        if self.reach:
            # At a fine step, neighbours are nearly the same window and differ only by noise,
            # which would make the label flicker where it changes. Take their geometric mean.
            np.log(p, out=p)
            uniform_filter1d(p, 2 * self.reach + 1, axis=0, mode="nearest", output=p)
            np.exp(p, out=p)
        _sweep(evidence, self.transitions, self.share.copy(), p, False)
        _sweep(evidence, self.transitions.T.copy(), np.ones(len(self.share)), p, True)
        self._normalise(p)

    def follow(self, p: np.ndarray, belief: np.ndarray) -> None:
        """Smooth in place with earlier windows only.

        `belief` is the context of the first window, and becomes that of the one after the last.
        """
        _sweep(self._evidence(p), self.transitions, belief, p, False)
        self._normalise(p)

    def _evidence(self, p: np.ndarray) -> np.ndarray:
        evidence = np.maximum(p, _FLOOR, out=p) / self.neutral
        evidence **= self.power
        return evidence

    def _normalise(self, p: np.ndarray) -> None:
        p /= self.share
        p /= p.sum(axis=1, keepdims=True)


@partial(kernel, allocates=True)
def _sweep(
    evidence: np.ndarray, moves: np.ndarray, belief: np.ndarray, out: np.ndarray, backward: bool
) -> None:
    """At each window in turn: `out *= belief`, then `belief = (belief * evidence) @ moves`."""
    n_windows, n_classes = evidence.shape
    seen = np.empty(n_classes)
    for i in range(n_windows):
        t = n_windows - 1 - i if backward else i
        total = 0.0
        for a in range(n_classes):
            out[t, a] *= belief[a]
            seen[a] = belief[a] * evidence[t, a]
            total += seen[a]
            belief[a] = 0.0
        for a in range(n_classes):
            for b in range(n_classes):
                belief[b] += seen[a] / total * moves[a, b]
