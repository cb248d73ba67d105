"""The many forms of `segment`'s input -> checked recordings."""

import os
from collections.abc import Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from tsfeat._core.tables import as_real, is_pandas, is_table
from tsfeat.datasets._columns import check_aligned, column, encode, encode_partly
from tsfeat.datasets._lookalikes import refuse_lookalikes
from tsfeat.datasets._recording import Recording, RowReader, array_reader, split_rows, table_reader
from tsfeat.datasets._timestamps import as_times

_SPLIT = (
    "If it holds several recordings, pass subjects=, or split it with "
    "dict(list(table.groupby([...])))."
)


class Gathered(NamedTuple):
    recordings: list[Recording]
    groups: np.ndarray  # one for each recording
    classes: np.ndarray | None
    n_channels: int


def gather(
    recordings: Any, labels: Any, subjects: Any, channels: Any, times: Any, window: int
) -> Gathered:
    """Line up values, labels, subjects and times. A table of several subjects is split."""
    sources, keys, single = _as_list(recordings)
    names = [f"recording {key!r}" for key in keys or range(len(sources))]
    taken = [given for given in (labels, subjects, times) if _is_column(given, sources)]

    def each(given: Any, parameter: str) -> list[Any]:
        if _is_column(given, sources) or _lists_columns(given, sources):
            return [column(data, given, name) for data, name in zip(sources, names, strict=True)]
        if given is None or single:
            return [given] * len(sources)
        return _match(given, keys, len(sources), parameter)

    guessed = channels is None
    if guessed:
        # By name, so that tables may order their columns differently, but not lack one
        found = (name for data in sources for name in getattr(data, "columns", ()))
        channels = [name for name in dict.fromkeys(found) if name not in taken] or None
    owners = keys if subjects is None and keys else each(subjects, "subjects")

    records: list[Recording] = []
    class_lists, widths = [], []
    for data, name, label, owner, time in zip(
        sources, names, each(labels, "labels"), owners, each(times, "times"), strict=True
    ):
        read, n_channels, n = _open(data, channels, taken, name)
        widths.append(n_channels)
        if n_channels != widths[0]:
            raise ValueError(
                f"There are {n_channels} channels in {name} but {widths[0]} in {names[0]}. Give "
                "each the same channels; if time is the first axis, pass x.T."
            )
        if subjects is None:
            parts = [Recording(name, read, slice(0, n), None if keys is None else _plain(owner))]
        else:
            parts = _by_subject(data, read, n, name, owner, window if times is None else np.inf)
        if times is not None:
            time = as_times(_per_reading(time, data, n, name, "times"), f"The time in {name}")
            for part in parts:
                part.sort_by(time, _SPLIT)
        if labels is not None:
            class_lists += [_label(parts, label, data, n, name)] * len(parts)
        records += parts

    classes = None if labels is None else _share_classes(records, class_lists)
    if guessed and channels is not None:
        named = _is_column(times, sources)
        refuse_lookalikes(channels, records, classes, window, times_named=named)
    groups = np.arange(len(records))
    if subjects is not None or keys is not None:
        distinct, codes = encode([record.owner for record in records], "subjects")
        groups = distinct[codes]
    return Gathered(records, groups, classes, widths[0])


def _as_list(recordings: Any) -> tuple[list[Any], list[Any] | None, bool]:
    """Return the recordings, their keys if they have any, and whether one came by itself."""
    if hasattr(recordings, "ngroups"):  # pandas' groupby
        recordings = dict(iter(recordings))
    keys = list(recordings) if isinstance(recordings, Mapping) else None
    single = is_table(recordings) or isinstance(recordings, os.PathLike)
    if keys is not None:
        recordings = list(recordings.values())
    elif not single:
        if getattr(recordings, "ndim", None) == 2:
            raise ValueError(
                "A 2-D array may be one recording or several. Pass [X] for one of shape "
                "(n_channels, n_timepoints), or list(X) for one recording a row."
            )
        recordings = recordings if hasattr(recordings, "__len__") else list(recordings)
        single = len(recordings) > 0 and np.isscalar(next(iter(recordings)))
    sources = [recordings] if single else list(recordings)
    if not sources:
        raise ValueError("There are no recordings. Pass at least one.")
    return sources, keys, single


def _is_column(given: Any, sources: list[Any]) -> bool:
    """Text always names a column. A number or a tuple does if a table has such a column."""
    if isinstance(given, str):
        return True
    if isinstance(given, bool) or not all(
        map(np.isscalar, given if isinstance(given, tuple) else ())
    ):
        return False
    return isinstance(given, Number | tuple) and given in list(getattr(sources[0], "columns", ()))


def _lists_columns(given: Any, sources: list[Any]) -> bool:
    """Tell whether `given` is like `["subject"]`, which must not be taken for one subject's id."""
    if len(sources) > 1 or not isinstance(given, list) or not given:
        return False
    names = list(getattr(sources[0], "columns", ()))
    is_names = all(isinstance(name, str) and name in names for name in given)
    return is_names and len(set(given)) == len(given)


def _match(given: Any, keys: list[Any] | None, n: int, parameter: str) -> list[Any]:
    """Return an entry for each recording: by key where both sides have keys, else by position."""
    if keys is not None and is_pandas(given) and given.ndim == 1:
        unnamed = list(given.index) == list(range(n)) and not any(k in given.index for k in keys)
        if not unnamed:
            if not given.index.is_unique:
                raise ValueError(f"The index of {parameter} repeats a key. Give each one entry.")
            given = dict(given.items())
    if isinstance(given, Mapping):
        wanted = list(range(n)) if keys is None else keys
        # groupby(["subject"]) wraps each key in a tuple.
        wanted = [key if key in given else _plain(key) for key in wanted]
        if absent := [key for key in wanted if key not in given]:
            raise ValueError(
                f"{parameter} does not match the {n} recording(s): it has no entry for "
                f"{absent[:5]}. Use the same keys, or pass a list to match by position."
            )
        return [given[key] for key in wanted]
    if not hasattr(given, "__len__") or len(given) != n:
        raise ValueError(
            f"{parameter} does not match the {n} recording(s). Pass a list with one entry for "
            "each, or a column name."
        )
    return list(given)


def _open(data: Any, channels: Any, taken: list[Any], name: str) -> tuple[RowReader, int, int]:
    """Return a reader of one table or array, and its numbers of channels and readings."""
    shape: tuple[int, ...]
    if channels is None and not is_table(data):
        values = np.atleast_2d(as_real(data, name.capitalize()))
        read, shape = array_reader(values), values.shape
    else:
        channels = [] if channels is None else channels
        channels = [channels] if np.isscalar(channels) else list(channels)
        for channel in channels:
            column(data, channel, name)
        read, shape = table_reader(data, channels, taken, name), (len(channels), len(data))
    if len(shape) != 2 or not shape[1]:
        raise ValueError(
            f"There is no series in {name}, of shape {shape}. Pass (n_channels, n_timepoints) "
            "with at least one value, or remove it."
        )
    return read, shape[0], shape[1]


def _plain(key: Any) -> Any:
    """Return a key as one value. Splitters and estimators take no tuples, so those become text."""
    if not isinstance(key, tuple):
        return key
    if len(key) == 1:
        return key[0]
    return str(tuple(part.item() if isinstance(part, np.generic) else part for part in key))


def _is_one(given: Any) -> bool:
    return isinstance(given, str | bytes) or not np.iterable(given)


def _per_reading(given: Any, data: Any, n: int, name: str, noun: str) -> Any:
    if np.shape(given) != (n,):
        raise ValueError(
            f"There are {n} time points in {name}, but its {noun} have shape {np.shape(given)}. "
            "Pass one per time point; if time is the first axis, pass x.T."
        )
    check_aligned(data, given, noun)
    return given


def _by_subject(
    data: Any, read: RowReader, n: int, name: str, subject: Any, long_block: float
) -> list[Recording]:
    what = f"The subject of {name}"
    if isinstance(subject, tuple) or _is_one(subject):
        subject = [_plain(subject)]
    distinct, codes = encode(subject, what)
    if len(distinct) == 1:
        return [Recording(name, read, slice(0, n), distinct[0])]
    _per_reading(subject, data, n, name, "subjects")
    return [
        Recording(f"subject {distinct[code]} of {name}", read, rows, distinct[code])
        for code, rows in split_rows(codes, long_block)
    ]


def _label(parts: list[Recording], label: Any, data: Any, n: int, name: str) -> np.ndarray:
    """Give codes to the recordings that came from one table or array, and return its classes."""
    what = f"The label in {name}"
    by_subject = isinstance(label, Mapping) or (
        is_pandas(label) and len(label) != n and parts[0].owner is not None
    )
    if by_subject or _is_one(label):
        owners = [part.owner for part in parts]
        each = _match(label, owners, len(parts), "labels") if by_subject else [label] * len(parts)
        classes, codes = encode(each, what)
        for part, code in zip(parts, codes, strict=True):
            part.codes = np.broadcast_to(code, len(part))
    else:
        classes, codes = encode_partly(_per_reading(label, data, n, name, "labels"), what)
        for part in parts:
            part.codes = codes[part.rows]
    return classes


def _share_classes(records: list[Recording], class_lists: list[np.ndarray]) -> np.ndarray:
    """Renumber each recording's labels, from its own classes to those of all recordings."""
    distinct = {id(own): own for own in class_lists}.values()
    classes = encode([label for own in distinct for label in own], "labels")[0]
    for record, own in zip(records, class_lists, strict=True):
        # The appended entry keeps -1, a missing label, at -1.
        places = classes.searchsorted(own) if len(own) else np.empty(0)
        record.codes = np.append(places, -1).astype(np.int32)[record.codes]
    return classes
