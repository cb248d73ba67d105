"""ALT written out literally, in double precision. It shares no code with the package."""

import itertools

import numpy as np


def law(points):
    l = (len(points) + 1) // 2
    values, vectors = np.linalg.eigh([[points[i + j] for j in range(l)] for i in range(l)])
    return vectors[:, np.argmin(np.abs(values))]


def summarise(name, values):
    d = values - values.mean()
    if name == "mean":
        return values.mean()
    if name == "variance":
        return values.var(ddof=1) if len(values) > 1 else 0.0
    if name == "kurtosis":
        return np.mean(d**4) / np.mean(d**2) ** 2 - 3 if np.ptp(values) else 0.0
    return np.mean(d ** int(name[-1]))


def paper_features(learn, labels, X, windows, statistics):
    """`learn` and `X` are sequences of (n_channels, T) arrays."""
    classes, n_channels = sorted(set(labels)), len(X[0])
    out = np.empty((len(X), len(windows), len(classes), len(statistics), n_channels))
    for w, (r, l, k) in enumerate(windows):
        s = (r - 1) // (2 * l - 2)
        for c, label in enumerate(classes):
            for channel in range(n_channels):
                own = [x[channel] for x, y in zip(learn, labels, strict=True) if y == label]
                P = np.array(
                    [law(x[t : t + r : s]) for x in own for t in range(0, len(x) - r + 1, k)]
                ).T
                for n, series in enumerate(X):
                    x = series[channel]
                    rows = range(max(1, (len(x) - s * l + 1) // k))
                    O = (np.array([[x[i * k + j * s] for j in range(l)] for i in rows]) @ P) ** 2
                    for j, name in enumerate(statistics):
                        first, second = name.split("-")
                        if first == "all":
                            column = O.ravel()
                        elif first == "mean":
                            column = O.mean(axis=1)
                        else:
                            column = np.percentile(O, float(first[1:]), axis=1)
                        out[n, w, c, j, channel] = summarise(second, column)
    return out.reshape(len(X), -1)


def bank_view(banks, b, z, times):
    """Bank b's view of one standardised series, at any times."""
    step = banks.windows[b, 1]
    signal = np.zeros(z.shape[1])
    for source, sign in zip(banks.sources[b], banks.signs[b], strict=True):
        channel = z[source // 2].astype(float)
        signal += sign * (np.append(np.diff(channel), 0) if source % 2 else channel)
    starts = np.asarray(times) - step // 2
    return np.array([signal[max(t, 0) : max(t + step, 0)].sum() / step for t in starts])


def bank_responses(banks, b, z):
    """The responses, (law, position), of bank b at the positions that it counts."""
    (l, s, k), length = banks.windows[b], z.shape[1]
    starts = [centre - (l - 1) * s // 2 for centre in range(0, length, k)]
    if not banks.padded[b]:
        starts = [t for t in starts if t >= 0 and t + (l - 1) * s < length]
    begin, end = banks.parts[b] * len(starts)
    starts = np.array(starts[int(np.floor(begin)) : int(np.ceil(end))])
    taps = np.array([bank_view(banks, b, z, starts + j * s) for j in range(l)])
    v = (banks.laws[b, :, :l, None] * taps).sum(axis=1)
    return np.vstack([v, -v])


def bank_features(banks, z, slack=0.0):
    """The three statistics of every law for one standardised series, (n_channels, T).

    A positive `slack` settles every tie that near in the law's favour, and a negative one against.
    """
    out = np.zeros((len(banks.laws), 3, 8))
    for b in range(len(out)):
        v = bank_responses(banks, b, z)
        if v.size:
            rival = np.array([np.delete(v, law, axis=0).max(axis=0) for law in range(8)])
            wins = v + slack >= rival
            out[b, 0] = (v + slack > banks.thresholds[b, :, None]).mean(axis=1)
            out[b, 1] = np.sqrt(wins.mean(axis=1))
            out[b, 2] = np.sqrt((np.maximum(np.abs(v) + slack, 0) * wins).mean(axis=1))
    return out.reshape(-1, banks.panel_size, 3, 8).transpose(0, 2, 3, 1).ravel()


def signal(family, z):
    """What a family's laws read of one standardised series, (n_channels, T)."""
    z = z.astype(float)
    if family == "shape":
        return (z - z.mean(axis=1, keepdims=True)) / (z.std(axis=1, keepdims=True) + 1e-5)
    if family == "envelope":
        e = np.abs(np.diff(z, append=z[:, -1:]))
        e /= e.mean(axis=1, keepdims=True) + 1e-5
        return np.log(0.1 + np.array([np.convolve(x, [0.25] * 4)[: len(x)] for x in e]))
    return z


def spectrum_features(family, z):
    size, out = family.segment, []
    n_fft = 2 ** int(np.ceil(np.log2(size)))
    taper = np.sin(np.pi * (np.arange(size) + 0.5) / size)
    last = max(z.shape[1] - size, 0)
    for x in family.whitening.astype(float) @ z[family.channels]:
        pieces = [x[t : t + size] for t in [*range(0, last, size // 2), last]]
        spectra = [np.fft.rfft((p - p.mean()) * taper[: len(p)], n_fft)[1:] for p in pieces]
        power = np.mean(np.abs(spectra) ** 2, axis=0) / (taper**2).sum()
        widths = [w for w in (1, 4, 16, 64, 256) if w == 1 or len(power) // w >= 8]
        widest = power.reshape(-1, widths[-1]).mean(axis=1).repeat(widths[-1])
        filled = power + widest + max(1e-8 * power.mean(), 1e-10)
        level = np.log(filled).mean()
        logs = np.log(np.concatenate([filled.reshape(-1, w).mean(axis=1) for w in widths])) - level
        out += [*(logs if family.logarithmic else np.exp(logs)), level]
    return np.array(out)


def covariance_features(family, z):
    out, x = [], z[family.channels].astype(float)
    for scale, whitening in enumerate(family.whitening):
        size = 2**scale
        runs = [x[:, t : t + size].mean(axis=1) for t in range(0, x.shape[1] - size + 1, size)]
        steps = [whitening @ (b - a) for a, b in itertools.pairwise(runs)] or [np.zeros(len(x))]
        matrix = np.mean([np.outer(step, step) for step in steps], axis=0)
        power = matrix.diagonal() + 1e-3
        for i, j in itertools.combinations_with_replacement(range(len(x)), 2):
            r = 0.99 * matrix[i, j] / np.sqrt(power[i] * power[j])
            out.append(np.log(power[i]) if i == j else np.arctanh(r))
    return np.array(out)
