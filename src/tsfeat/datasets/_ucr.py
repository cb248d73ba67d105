"""UCR text and CSV: one series a row, with its label at one end.

Nothing in such a file declares its layout, so this module also refuses one that would be misread.
"""

import re

import numpy as np

from tsfeat.datasets._names import ONE_READING_A_ROW, find_stray, names_label, names_owner
from tsfeat.datasets._rows import Loaded, Rows, as_number, trim_padding, unquote

_VALUE = re.compile(r"""(^|[\s,;|])["']?([-+]?(\.?\d|inf\b)|\?|(nan?|#?n/a|null)\b)""", re.I)
_CSV_QUOTED = r""""(?:[^"]|"")*"|'(?:\\.|[^'\\])*'"""  # a spreadsheet doubles a quote within quotes
_COMMENT = re.compile(r"\s*[#%](\s|$)")


def read_ucr(rows: Rows, label_column: str) -> Loaded:
    last = next((text for text in reversed(rows.texts) if not _COMMENT.match(text)), rows.texts[-1])
    mark = max("\t;|,", key=last.count)
    delimiter = mark if mark in last else None
    width = len(_fields(last, delimiter))
    names, rows = _split_header(rows, delimiter, width)
    if names:
        label_column = _check_names(names, delimiter, label_column)

    labels: list[str]
    if label_column == "none":
        cells, labels = rows.texts, []
    elif label_column == "last":
        if names and delimiter and names.texts[0].endswith(delimiter):
            rows.texts = [text.removesuffix(delimiter) for text in rows.texts]
        cells, labels = rows.split_labels(delimiter or " ")
    else:
        stop = re.escape(delimiter) if delimiter else r"\s"
        label = re.compile(rf" *({_CSV_QUOTED}|[^{stop}]*) *(?:{stop}|$)")
        parts = [label.split(text, maxsplit=1) for text in rows.texts]
        cells, labels = [part[2] for part in parts], [part[1] for part in parts]
    if label_column == "auto" and _ends_in_text(rows, delimiter):
        raise _unclear_label(rows, "rows start with a number and end in text")
    values = rows.block(cells, delimiter)
    y = rows.labels(labels) if labels else None

    if not names and _starts_with_names(values, y):
        raise rows.error(
            0,
            "this row looks like numbered column names. Remove it or, if it is a series, move it "
            "down or put a row of names such as label,t0,t1,... above it.",
        )
    if y is not None and y[-1].lower() == "total" and y[-1] not in y[:-1]:
        raise rows.error(-1, "this row looks like a total. Remove it, or rename its class.")
    if label_column == "auto" and y is not None and (doubt := _doubt_labels(values, y)):
        raise _unclear_label(rows, doubt)
    return trim_padding(values[:, None]), y


def _fields(text: str, delimiter: str | None) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    if delimiter is None:
        return re.findall(rf"{_CSV_QUOTED}|\S+", text)
    stop = re.escape(delimiter)
    return re.findall(rf"(?:^|{stop}) *({_CSV_QUOTED}|[^{stop}]*)", text)


def _split_header(rows: Rows, delimiter: str | None, width: int) -> tuple[Rows | None, Rows]:
    """Return the row of column names, if any, and the rows of series. Drop titles and comments."""
    first = rows.texts[0].strip()
    starts_with_series = first[0] in "+-0123456789" and first[-1].isdigit()
    if starts_with_series and not any(map(_COMMENT.match, rows.texts)):
        return None, rows
    header: Rows | None = None
    kept: list[int] = []
    for row, text in enumerate(rows.texts):
        if header and text == header.texts[0]:  # files were joined, each with its names
            continue
        comment = _COMMENT.match(text)
        if (kept and not comment) or (comment and _is_labelled_by_mark(text, delimiter, width)):
            kept.append(row)
        elif not kept and _are_names(_names_in(text, delimiter), width):
            # A title may come before the names, and a row of units after them.
            if not (header and any(map(names_label, _names_in(header.texts[0], delimiter)))):
                header = rows.take([row])
        elif comment and len(fields := _fields(text, delimiter)) == width and _are_values(fields):
            raise rows.error(
                row, "this may be a comment or a series. Remove it, or put its label in quotes."
            )
        elif not comment and _VALUE.search(text):
            kept.append(row)
    return header, rows.take(kept)


def _is_labelled_by_mark(text: str, delimiter: str | None, width: int) -> bool:
    """Tell whether a row that starts like a comment is a series of the class `#` or `%`."""
    fields = _fields(text, delimiter)
    # Comments have spaces too, so where spaces split the fields, their number must be right.
    fits = delimiter is not None or len(fields) == width
    return fields[0].strip() in ("#", "%") and fits and _are_values(fields)


def _are_values(fields: list[str]) -> bool:
    """Tell whether most fields after the label are numbers. A slip must not hide a series."""
    numbers = [as_number(field) for field in fields[1:] if field.strip()]
    return 2 * numbers.count(None) <= len(numbers) > 0


def _names_in(text: str, delimiter: str | None) -> list[str]:
    # numpy.savetxt writes the names as a comment.
    text = text[comment.end() :] if (comment := _COMMENT.match(text)) else text
    return [unquote(name) for name in _fields(text.removesuffix(delimiter or " "), delimiter)]


def _are_names(names: list[str], width: int) -> bool:
    """Tell whether a row is beyond doubt the names of the columns."""
    # A spreadsheet fills a title out with empty fields.
    if len(names) < 2 or width - len(names) not in (0, 1) or not all(names[1:]):
        return False
    if not any(_VALUE.match(name) for name in names):
        return True
    # Times or frequencies are names if the label's column is named beside them.
    ends = [name.lower() for name in (names[0], names[-1]) if names_label(name)]
    if not ends and names[0] and not names_owner(names[0]):
        return False
    numbers = np.array(
        [number for name in names if name and (number := as_number(name)) is not None]
    )
    if any("label" in name or "class" in name for name in ends):
        return bool(_runs_one_way(numbers))
    # "target" or "patient" may be a class as well, so the numbers must leave no doubt.
    return len(numbers) > 2 and np.array_equal(numbers, np.arange(len(numbers)))


def _runs_one_way(values: np.ndarray) -> np.ndarray | np.bool:
    steps = np.diff(values)
    return (steps > 0).all(axis=-1) | (steps < 0).all(axis=-1)


def _check_names(header: Rows, delimiter: str | None, label_column: str) -> str:
    """Return where the label is, if the names tell. Refuse other columns that are no readings."""
    names = _names_in(header.texts[0], delimiter)
    if not names[0]:
        raise header.error(
            0, "the first column has no name, like an index. Remove it, or name it 'label'."
        )
    if label_column == "auto":
        if names_label(names[0]):
            label_column = "first"
        elif names_label(names[-1]):
            label_column = "last"
    points = {"none": names, "last": names[:-1]}.get(label_column, names[1:])
    if stray := find_stray(points):
        place, message = stray
        if label_column == "auto" and names_label(points[place]):
            message = (
                f"{points[place]!r} is an inner column. If it is the label, keep only it and the "
                f"time points. {ONE_READING_A_ROW}"
            )
        elif label_column == "auto" and place == len(points) - 1:
            raise _unclear_label(header, f"the last column is named {names[-1]!r}")
        raise header.error(0, message)
    return label_column


def _starts_with_names(values: np.ndarray, y: np.ndarray | None) -> bool:
    """Tell whether the first row of `values`, (n_series, n_timepoints), may be times instead."""
    if y is not None and y[0].lower() in ("label", "class"):
        return True
    first = values[0, :-1] if np.isnan(values[0, -1]) else values[0]
    if len(first) < 2 or not _runs_one_way(first):
        return False
    steps = np.diff(first)
    counts_up = bool((steps == 1).all())
    label = None if y is None else as_number(y[0])
    if counts_up and (first[0] == 0 if y is None else label == 0 and first[0] in (0, 1)):
        return True  # as pandas numbers columns
    if len(values) == 1 or _runs_one_way(values[1:, : len(first)]).mean() >= 0.5:
        return False  # series of this file do run one way
    if len(first) >= 8 and np.ptp(steps) <= 0.1 * abs(steps[0]):
        return True
    if y is None or label is not None:
        return counts_up and label in (None, first[0] - 1, first[-1] + 1)
    # A word heads the column if the classes below it are numbers, or are shared while it is not.
    classes = set(y[1:].tolist())
    numbered = all(as_number(name) is not None for name in classes)
    return y[0] not in classes and (names_label(y[0]) or numbered or len(classes) < len(y) - 1)


def _ends_in_text(rows: Rows, delimiter: str | None) -> bool:
    ends = (_fields(text, delimiter) for text in rows.texts)
    return all(as_number(row[0]) is not None and as_number(row[-1]) is None for row in ends)


def _doubt_labels(values: np.ndarray, y: np.ndarray) -> str:
    """Return why the first column, `y`, does not look like classes, or "" if it does."""
    n, classes = len(y), set(y.tolist())
    if len(classes) == n >= 20:
        return "the first column would give each row a class of its own"
    numbers = [number for name in classes if (number := as_number(name)) is not None]
    if len(numbers) < len(classes):
        return ""
    if 2 * len(classes) > n and any(number % 1 for number in numbers):
        return "the first column holds fractions that seldom repeat"
    last = values[:, -1]
    if values.shape[1] < 2 or (last != np.rint(last)).any():
        return ""
    n_last, before = len(set(last.tolist())), values[:, -2]
    fewer_values = 2 * n_last <= min(len(classes), len(set(before.tolist())))
    only_whole = n >= 4 and (before != np.rint(before)).mean() > 0.75
    no_codes = len(classes) == n < max(map(abs, numbers))
    if 2 <= n_last < n and (fewer_values or only_whole or no_codes):
        return "the last column looks more like classes than like readings"
    return ""


def _unclear_label(rows: Rows, reason: str) -> ValueError:
    return rows.error(
        0,
        f"{reason}, so the label may not come first. Pass label_column='last', 'first' or 'none', "
        "and remove any column of ids.",
    )
