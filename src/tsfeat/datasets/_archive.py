"""The archives' file formats -> `X` and `y`: what the header says, and where a row's parts lie."""

import os
import re
import warnings
from pathlib import Path

import numpy as np

from tsfeat.datasets._columns import Batch, parse_times
from tsfeat.datasets._rows import Rows, trim_padding, unquote

Loaded = tuple[Batch, np.ndarray | None]

_BLANK = re.compile(r"[\s,;]*$|\s*[#%](\s|$)")
_COMMENT = re.compile(r"\s*(%|#(?!N/A|\S*?!))")  # but not a spreadsheet's #N/A or #DIV/0!
_DATA = re.compile(r"\s*@data[\s,;]*$", re.IGNORECASE)
_VALUE = re.compile(r"""(^|[\s,;|])["']?([-+]?\.?\d|\?|nan?\b)""", re.IGNORECASE)
_QUOTED = r""""[^"]*"|'(?:\\.|[^'\\])*'"""
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(.*)")
_TARGET_NAMES = ("target", "class", "label", "y")


def load_series(path: str | os.PathLike[str]) -> Loaded:
    """Read a file in a format of the UCR and UEA archives.

    Parameters
    ----------
    path : str or path
        A UTF-8 file: `.ts`, `.arff` (plain or relational), or UCR text (`.tsv`, `.txt`) with one
        series a row, label first, split by tabs, semicolons, bars, commas or spaces.

    Returns
    -------
    X : ndarray of shape (n_series, n_channels, n_timepoints), or list of ndarray
        In float64, with NaN for missing values. A list of `(n_channels, n_timepoints)` arrays
        if lengths differ. Trailing missing values are padding, and are removed, unless a `.ts`
        header says `@equalLength true`.
    y : ndarray of shape (n_series,), or None without labels
        Floats for regression targets. Class labels are strings that keep their case; `1`, `1.0`
        and `1.0000000e+00` all become `"1"`.

    Raises
    ------
    ValueError
        With the file and line, if a row is malformed or disagrees with the header.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "Tiny_TRAIN.txt")
    ...     _ = path.write_text("1.0 0.5 0.7 0.9\\n2.0 0.4 NaN 0.1\\n")
    ...     X, y = load_series(path)
    >>> X.shape, y.tolist()
    ((2, 1, 3), ['1', '2'])
    """
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error
    kept = [i for i, line in enumerate(lines) if not _BLANK.match(line)]
    data = next((i for i in kept if _DATA.match(lines[i])), None)
    if data is None:
        if os.fspath(path).lower().endswith((".ts", ".arff")):
            raise ValueError(f"{path} has no @data line. Put one between the header and the rows.")
        # Titles and column names hold no values.
        first = next((i for i in kept if _VALUE.search(lines[i])), len(lines))
        return _read_ucr(Rows(path, lines, [i for i in kept if i >= first]))
    header = Rows(path, lines, [i for i in kept if i <= data and lines[i].lstrip()[0] == "@"])
    rows = Rows(path, lines, [i for i in kept if i > data and not _COMMENT.match(lines[i])])
    entries = [[*text.split(None, 1), ""] for text in header.texts]
    pairs = [(entry[0].lower(), entry[1].strip()) for entry in entries]
    read = _read_arff if any(key == "@attribute" for key, _ in pairs) else _read_ts
    return read(header, pairs, rows)


def _read_ucr(rows: Rows) -> Loaded:
    last = rows.texts[-1].strip(" ")
    mark = max("\t;|,", key=last.count)
    delimiter = mark if mark in last else None
    stop = re.escape(delimiter) if delimiter else r"\s"
    label = re.compile(rf" *({_QUOTED}|[^{stop}]*) *(?:{stop}|$)")
    parts = [label.split(text, maxsplit=1) for text in rows.texts]
    X = rows.block([part[2] for part in parts], delimiter)[:, None]
    y = rows.labels([part[1] for part in parts])
    name, first = y[0].lower(), X[0, 0]
    suspect = name in _TARGET_NAMES[:3] or (name == "0" and first[0] == 1 and len(first) > 15)
    if suspect and (np.diff(first) == 1).all():
        raise rows.error(0, "this row looks like numbered column names. Remove it.")
    if y[-1].lower() == "total" and y[-1] not in y[:-1]:
        raise rows.error(-1, "this row looks like a total. Remove it, or rename its class.")
    return trim_padding(X), y


def _read_arff(header: Rows, pairs: list[tuple[str, str]], rows: Rows) -> Loaded:
    names: list[str] = []
    relational, target = False, None
    for i, (key, value) in enumerate(pairs):
        if key != "@attribute":
            continue
        found = _ATTRIBUTE.match(value)
        name, kind = found.groups() if found else ("", "")
        word = kind.lower()
        is_number = word.startswith(("numeric", "real", "integer"))
        if target is None and word.startswith("relational") and not names:
            relational = True
        elif target is None and is_number and pairs[i - 1][0] != "@end":
            names.append(unquote(name).lower())
            last = i
        elif target is None and names and (is_number or word.startswith(("{", "string"))):
            target = "numeric" if is_number else kind
        else:
            raise header.error(
                i if target is None else i - 1,
                "this attribute does not fit a series. Keep only the numeric attributes, or one "
                "relational attribute, and then the label.",
            )
    if target is None and not relational and len(names) > 1:
        stems = {re.sub(r"[-\d.]", "", name) for name in names[-2:]}
        if len(stems) > 1 and names[-1].startswith(_TARGET_NAMES):
            target = "numeric"
            names.pop()
        elif len(stems) > 1:
            raise header.error(
                last,
                f"{names[-1]!r} may be a regression target or the last time point. Name it "
                "'target', or number it like the attribute before.",
            )
    if rows.texts[0].lstrip().startswith("{"):
        raise rows.error(0, "sparse ARFF rows are not supported. Save the file as dense ARFF.")

    bodies, labels = rows.split_labels(",") if target else (rows.texts, [])
    if relational:
        series = [body.strip().strip("'\"").removesuffix("\\n").split("\\n") for body in bodies]
        n_channels = rows.same([len(channels) for channels in series], "channel(s)")
        bodies = [cell for channels in series for cell in channels]
    else:
        n_channels = 1
    values = rows.block(bodies, ",", len(names))
    X = trim_padding(values.reshape(-1, n_channels, len(names)))
    if target is None or all(label.strip() == "?" for label in labels):
        return X, None
    if target == "numeric":
        return X, rows.block(labels, ",", 1)[:, 0]
    listed = target[1:].rpartition("}")[0]
    return X, rows.labels(labels, re.findall(rf"{_QUOTED}|[^,\s][^,]*", listed))


def _read_ts(header: Rows, pairs: list[tuple[str, str]], rows: Rows) -> Loaded:
    def setting(key: str, pattern: str = "true|false") -> str:
        for i, (name, value) in enumerate(pairs):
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
    bodies, labels = rows.split_labels(":") if "true" in (classes, target) else (rows.texts, [])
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
        X = _read_stamped(rows, cells, n_channels)
        if equal == "true" or length:
            rows.same([x.shape[1] for x in X], "timestamps", length or None)
    elif equal == "true" or length:
        X = rows.block(cells, ",", length or None).reshape(len(series), n_channels, -1)
    else:
        X = rows.ragged(cells, n_channels)
    X = np.asarray(X) if equal == "true" else trim_padding(X)
    if setting("@missing") == "false" and not stamped:
        flat = X if isinstance(X, np.ndarray) else np.concatenate(X, axis=1)
        if np.isnan(flat).any():
            i = next(i for i, x in enumerate(X) if np.isnan(x).any())
            raise rows.error(i, "a value is missing. Fill it in, or write '@missing true'.")

    if classes == "true":
        declared = re.findall(rf"{_QUOTED}|[^,\s]+", dict(pairs)["@classlabel"])[1:]
        return X, rows.labels(labels, declared)
    return X, rows.block(labels, ",", 1)[:, 0] if labels else None


def _read_stamped(rows: Rows, cells: list[str], n_channels: int) -> list[np.ndarray]:
    """Return series with one column per distinct timestamp, in order of time."""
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
    try:
        times = parse_times(stamps, str(rows.path))
    except ValueError:
        for i, stamp in zip(row, stamps, strict=True):
            parse_times([stamp], rows.where(i))
        raise
    if not (known := np.isfinite(times)).all():
        raise rows.error(row[known.argmin()], "a timestamp is missing. Give every value one.")

    order = np.lexsort((times, row))  # stable, so a channel's repeats end up side by side
    times, row, channel = times[order], row[order], channel[order]
    steps, within = times[1:] - times[:-1], row[1:] == row[:-1]
    tied = within & (times[1:] == times[:-1])
    if (repeated := tied & (channel[1:] == channel[:-1])).any():
        j = repeated.argmax()
        raise rows.error(row[j], f"a channel has two values at time {times[j]}. Remove one.")
    steps = steps[moved := within & ~tied].astype(np.float64)
    if len(steps) and len(uneven := np.flatnonzero(steps > 1.5 * steps.min())):
        warnings.warn(
            f"{rows.where(row[1:][moved][uneven[0]])}: timestamps are unevenly spaced, and X keeps "
            "only their order. Write (time,?) for skipped readings, or resample with segment.",
            stacklevel=4,
        )
    slot = np.concatenate([[0], np.cumsum(~tied)])
    grid = np.full((n_channels, slot[-1] + 1), np.nan)
    grid[channel, slot] = readings[order]
    return np.split(grid, slot[1:][~within], axis=1)
