"""Can I flag faults in a stream after seeing only normal vibration, without labels?"""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from tsfeat import ALTTransformer
from tsfeat.datasets import segment

RATE, WINDOW = 1000, 250
rng = np.random.default_rng(0)


def vibration(seconds):
    turns = np.cumsum(30 + rng.normal(0, 3, seconds * RATE)) / RATE
    return (
        np.sin(2 * np.pi * turns) + 0.4 * np.sin(6 * np.pi * turns) + rng.normal(0, 0.2, len(turns))
    )


normal, *_ = segment([vibration(100)], WINDOW)
alt = ALTTransformer(output="scaled", random_state=0)
neighbours = NearestNeighbors(n_neighbors=3).fit(alt.fit_transform(normal[:300]))


def strangeness(windows):
    return neighbours.kneighbors(alt.transform(windows))[0].mean(axis=1)


# The alarm level comes from normal windows that the model has not seen.
level = 1.1 * np.quantile(strangeness(normal[300:]), 0.99)

# From 20 s to 25 s a damaged bearing knocks 40 times a second.
stream, t = vibration(40), np.arange(40 * RATE)
faulty = (t >= 20 * RATE) & (t < 25 * RATE)
stream += faulty * 1.2 * np.exp(-(t % 25) / 6) * np.sin(2 * np.pi * t / 5)

windows, truth, _, starts = segment([stream], WINDOW, labels=[faulty])
alarms = strangeness(windows) > level
print(f"alarms from {starts[alarms].min() / RATE} s to {(starts[alarms].max() + WINDOW) / RATE} s")
print(f"accuracy: {(alarms[truth].mean() + (~alarms[~truth]).mean()) / 2:.3f}, balanced")
