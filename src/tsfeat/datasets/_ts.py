"""The `.ts` format: a header of settings, then rows of channels split by colons."""

import re

import numpy as np

from tsfeat.datasets._columns import Batch
from tsfeat.datasets._gaps import place_on_clock
from tsfeat.datasets._rows import QUOTED, Loaded, Rows, trim_padding, unquote
from tsfeat.datasets._timestamps import parse_times


def read_ts(header: Rows, rows: Rows) -> Loaded:
    entries = header.entries()

    def setting(key: str, pattern: str = "true|false") -> str:
        for i, (name, value) in enumerate(entries):
            if name == key:
                if found := re.match(rf"({pattern})(\s|$)", value.lower()):
                    return found[1]
                wanted = "true or false" if "true" in pattern else "a whole number"
                raise header.error(i, f"{value!r} is not valid for {key}. Write {wanted}.")
        return ""

    classes, target = setting("@classlabel"), setting("@targetlabel")
    if not (classes or target) or classes == target == "true":
        raise header.error(
            -1,
            "the header does not say what ends each row. Give it one of '@classLabel true "
            "<labels>', '@targetLabel true' and '@classLabel false'.",
        )
    y = None
    if classes == "true":
        bodies, y = _split_classes(rows, dict(entries)["@classlabel"][len("true") :])
    elif target == "true":
        bodies, targets = rows.split_labels(":")
        y = rows.block(targets, ",", 1)[:, 0]
    else:  # aeon ends a row with a colon even when no label follows
        bodies = [text.rstrip().removesuffix(":") for text in rows.texts]
    stamped = setting("@timestamps") == "true"
    if stamped != bodies[0].lstrip().startswith("("):
        raise rows.error(0, "@timeStamps must be true exactly when rows hold (time,value) pairs.")
    series = [re.split(r":(?=\s*\()", body) if stamped else body.split(":") for body in bodies]

    counts = [len(channels) for channels in series]
    dimensions = setting("@dimensions", r"\d+") or setting("@dimension", r"\d+")
    univariate = setting("@univariate")
    n_channels = rows.same(counts, "channel(s)", int(dimensions) if dimensions else None)
    if univariate == "true":
        rows.same(counts, "channel(s)", 1)
    elif univariate == "false" and n_channels == 1 and not dimensions:
        raise rows.error(0, "one channel, but the header says '@univariate false'. Correct it.")

    equal = setting("@equallength")
    length = int(setting("@serieslength", r"\d+") or 0) if equal != "false" else 0
    cells = [cell for channels in series for cell in channels]
    X: Batch
    if stamped:
        X, sizes = _read_stamped(rows, cells, n_channels)
        widths = {x.shape[1] for x in X}
        if length:
            # The length counts a channel's pairs. Skipped times may make up a shortfall.
            spans = np.repeat([x.shape[1] for x in X], n_channels)
            rows.same(np.where(spans == length, length, sizes).tolist(), "timestamps", length)
        elif equal == "true" and len(widths) > 1:
            rows.same(sizes, "timestamps")
        X = np.array(X) if len(widths) == 1 else X
    elif equal == "true" or length:
        X = rows.block(cells, ",", length or None).reshape(len(series), n_channels, -1)
    else:
        X = _read_ragged(rows, cells, n_channels)
    X = X if equal == "true" else trim_padding(X)
    if setting("@missing") == "false" and not stamped:
        flat = X if isinstance(X, np.ndarray) else np.concatenate(X, axis=1)
        if np.isnan(flat).any():
            i = next(i for i, x in enumerate(X) if np.isnan(x).any())
            raise rows.error(i, "a value is missing. Fill it in, or write '@missing true'.")
    return X, y


def _split_classes(rows: Rows, listing: str) -> tuple[list[str], np.ndarray]:
    """Return each row's values and its class. `listing` is the header's text of all classes."""

    # aeon joins the classes with spaces and quotes none, so any run of words may be a class.
    def is_listed(label: str) -> bool:
        return f" {label.strip()} " in f" {listing} "

    bodies, labels = rows.split_labels(":")
    if ":" in listing:  # a class may then hold colons too
        for row, text in enumerate(rows.texts):
            parts = text.rsplit(":", listing.count(":") + 1)
            tails = (":".join(parts[i:]) for i in range(1, len(parts)))
            labels[row] = next(filter(is_listed, tails), labels[row])
            bodies[row] = text.rstrip().removesuffix(labels[row].rstrip())[:-1]
    declared = re.findall(rf"{QUOTED}|[^,\s]+", listing)
    declared += filter(is_listed, dict.fromkeys(map(str.strip, labels)))
    # Quotes are part of a class if the header lists it both with and without them.
    read = unquote if len(set(map(unquote, declared))) == len(set(declared)) else str.strip
    return bodies, rows.labels(labels, list(map(read, declared)), read)


def _read_ragged(rows: Rows, cells: list[str], n_channels: int) -> list[np.ndarray]:
    """Parse series of any lengths into (n_channels, n_timepoints) arrays."""
    widths = [cell.count(",") + 1 for cell in cells]
    starts = range(0, len(cells), n_channels)
    for row, j in enumerate(starts):
        if len(lengths := set(widths[j : j + n_channels])) > 1:
            raise rows.error(
                row,
                f"channels have the unequal lengths {sorted(lengths)}. Pad them with '?', or "
                "correct the header if the last one is a label.",
            )
    joined = [",".join(cells[j : j + n_channels]) for j in starts]
    return [x.reshape(n_channels, -1) for x in rows.parse(joined, widths[::n_channels])]


def _read_stamped(
    rows: Rows, cells: list[str], n_channels: int
) -> tuple[list[np.ndarray], list[int]]:
    """Return the series, with channels aligned in time, and the number of pairs in each cell."""
    stamps: list[str] = []
    values: list[str] = []
    sizes = []
    for j, cell in enumerate(cells):
        cell = re.sub(r"\)\s*,\s*\(", "),(", cell) if " (" in cell else cell
        cell = cell.strip()
        fields = cell[1:-1].replace("),(", ",").split(",")
        if cell[:1] + cell[-1:] != "()" or len(fields) != 2 * cell.count("("):
            raise rows.error(j // n_channels, "a pair is malformed. Write each as (time,value).")
        stamps += fields[::2]
        values.append(",".join(fields[1::2]))
        sizes.append(len(fields) // 2)
    readings = np.concatenate(rows.parse(values, sizes))
    row, channel = np.divmod(np.repeat(np.arange(len(cells)), sizes), n_channels)
    times = parse_times(stamps, lambda i: rows.where(row[i]))
    if not (known := np.isfinite(times)).all():
        raise rows.error(row[known.argmin()], "a timestamp is missing. Give every value one.")

    order = np.lexsort((times, row))  # stable, so a channel's repeats end up side by side
    times, channel = times[order], channel[order]
    tied = (row[1:] == row[:-1]) & (times[1:] == times[:-1])
    if (repeated := tied & (channel[1:] == channel[:-1])).any():
        j = repeated.argmax()
        raise rows.error(row[j], f"a channel has two values at time {times[j]}. Remove one.")
    new = np.concatenate([[True], ~tied])
    columns, lengths = place_on_clock(times[new], np.bincount(row[new]), rows.where, stacklevel=4)
    grid = np.full((n_channels, lengths.sum()), np.nan)
    grid[channel, columns[np.cumsum(new) - 1]] = readings[order]
    return np.split(grid, np.cumsum(lengths)[:-1], axis=1), sizes
