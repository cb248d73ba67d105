"""ALT written out literally, in double precision. It shares no code with the package."""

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


def bank_view(banks, g, b, z, times):
    """Bank b of panel g's view of one standardised series, at any times."""
    step = banks["windows"][g, 1]
    signal = np.zeros(z.shape[1])
    for source, sign in zip(banks["sources"][g], banks["mix"][g, :, b], strict=True):
        channel = z[source // 2].astype(float)
        signal += sign * (np.append(np.diff(channel), 0) if source % 2 else channel)
    starts = np.asarray(times) - step // 2
    return np.array([signal[max(t, 0) : max(t + step, 0)].sum() / step for t in starts])


def bank_features(banks, z):
    """The three statistics of every law for one standardised series, (n_channels, T)."""
    n_panels, n_laws, n_banks = banks["origins"].shape
    out, length = np.zeros((n_panels, 3, n_laws, n_banks)), z.shape[1]
    for g, (l, s, k) in enumerate(banks["windows"]):
        for b in range(n_banks):
            starts = [centre - (l - 1) * s // 2 for centre in range(0, length, k)]
            if not banks["padded"][g, b]:
                starts = [t for t in starts if t >= 0 and t + (l - 1) * s < length]
            begin, end = banks["parts"][:, g, b] * len(starts)
            starts = np.array(starts[int(np.floor(begin)) : int(np.ceil(end))])
            if not len(starts):
                continue
            taps = np.array([bank_view(banks, g, b, z, starts + j * s) for j in range(l)])
            v = (banks["laws"][g, :l, :, b, None] * taps[:, None]).sum(axis=0)
            v = np.vstack([v, -v])
            wins = v == v.max(axis=0)
            out[g, 0, :, b] = (v > banks["thresholds"][g, :, b, None]).mean(axis=1)
            out[g, 1, :, b] = np.sqrt(wins.mean(axis=1))
            out[g, 2, :, b] = np.sqrt((np.abs(v) * wins).mean(axis=1))
    return out.ravel()
