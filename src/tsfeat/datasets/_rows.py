"""Rows of a text file -> numbers and labels, with errors that name the line."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np

from tsfeat.datasets._columns import Batch

Loaded = tuple[Batch, np.ndarray | None]

QUOTED = r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'"""
# Leading zeros mark a code, such as 007, rather than a number.
_NUMERAL = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?0*\d\d?)?", re.ASCII)
_MISSING = ("", "?", "na", "n/a", "#n/a", "null")


def unquote(text: str) -> str:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] in "'\"":
        return text[1:-1].replace("\\'", "'").replace('""', '"').strip()
    return text


def as_number(field: str) -> float | None:
    """Return a field's number, NaN if it is missing, or None if it is other text."""
    field = unquote(field)
    with suppress(ValueError):
        # float() alone would read 1_0 as 10.
        return np.nan if field.lower() in _MISSING else float(field.replace("_", "!"))
    return None


class Rows:
    """Some lines of a file. A *cell* is the text of one channel; each row has equally many."""

    def __init__(self, path: str | os.PathLike[str], lines: list[str], indices: list[int]) -> None:
        if not indices:
            raise ValueError(f"{path} holds no series. Give it one row of numbers per series.")
        self.path, self.lines, self.indices = path, lines, indices
        self.texts = [lines[i] for i in indices]

    def take(self, rows: list[int]) -> "Rows":
        return Rows(self.path, self.lines, [self.indices[row] for row in rows])

    def entries(self) -> list[tuple[str, str]]:
        """Return each line of a header as its keyword, in lower case, and the rest."""
        parts = [[*text.split(None, 1), ""] for text in self.texts]
        return [(part[0].lower(), part[1].strip()) for part in parts]

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.indices[row] + 1}"

    def error(self, row: int, message: str) -> ValueError:
        return ValueError(f"{self.where(row)}: {message}")

    def same(self, counts: list[int], noun: str, declared: int | None = None) -> int:
        """Return the count that all rows, or all cells, share."""
        wanted = Counter(counts).most_common(1)[0][0] if declared is None else declared
        for j, count in enumerate(counts):
            if count != wanted:
                source, cure = (
                    ("others have", "remove it if it is a title or a note")
                    if declared is None
                    else ("the header declares", "correct the header")
                )
                raise self.error(
                    j * len(self.texts) // len(counts),
                    f"{count} {noun}, but {source} {wanted}. Mend the row (NaN stands for a "
                    f"missing value), or {cure}.",
                )
        return wanted

    def block(self, cells: list[str], delimiter: str | None, n: int | None = None) -> np.ndarray:
        """Parse cells of one length, `n` if the header declares it, into (n_cells, length)."""
        values = _parse_quickly(cells, delimiter)
        if values is not None and n in (None, values.shape[1]):
            return values
        widths = [len(cell.split(delimiter)) if cell else 0 for cell in cells]
        if not self.same(widths, "value(s)", n):
            raise self.error(0, "no values. Separate the label and values by tabs or commas.")
        return np.array([self._parse_slowly(cells, j, delimiter) for j in range(len(cells))])

    def parse(self, cells: list[str], widths: list[int]) -> list[np.ndarray]:
        """Parse cells of any lengths, with one call to numpy per length."""
        by_width = defaultdict(list)
        for j, width in enumerate(widths):
            by_width[width].append(j)
        parsed = {}
        for members in by_width.values():
            values = _parse_quickly([cells[j] for j in members], ",")
            for k, j in enumerate(members):
                parsed[j] = self._parse_slowly(cells, j, ",") if values is None else values[k]
        return [parsed[j] for j in range(len(cells))]

    def _parse_slowly(self, cells: list[str], j: int, delimiter: str | None) -> np.ndarray:
        fields = cells[j].split(delimiter)
        values = [as_number(field) for field in fields]
        if None in values:
            raise self.error(
                j * len(self.texts) // len(cells),
                f"{unquote(fields[values.index(None)])[:40]!r} is not a number. Use a decimal "
                "point, no thousands separator, NaN for a missing value, and no row of column "
                "names.",
            )
        return np.array(values)

    def split_labels(self, mark: str) -> tuple[list[str], list[str]]:
        """Return each row's values, and the label after its last `mark` outside quotes."""
        bodies, labels = [], []
        for row, text in enumerate(self.texts):
            text = text.rstrip(" ")
            cut = text.rfind(mark, 0, _opening_quote(text.rstrip(), mark))
            if cut < 0:
                raise self.error(row, f"no label. Add one after {mark!r}, or correct the header.")
            bodies.append(text[:cut])
            labels.append(text[cut + 1 :])
        return bodies, labels

    def labels(
        self, texts: list[str], declared: Sequence[str] = (), read: Callable[[str], str] = unquote
    ) -> np.ndarray:
        """Return class labels, spelled by a rule that does not depend on the other rows."""
        listed = dict.fromkeys(declared)
        uses = Counter(map(_spelling, listed))
        spelled = {}
        distinct = {text: read(text) for text in dict.fromkeys(texts)}
        # Among words, NA may be a class. Among numbers, it is how R writes a missing value.
        numbered = all(as_number(written) is not None for written in distinct.values())
        absent = (*_MISSING, "nan") if numbered else ()
        for text, written in distinct.items():
            label = _spelling(written)
            if written in listed:
                label = written if uses[label] > 1 else label  # the header tells 1.1 from 1.10
            elif written in ("", "?", "NaN", "nan") or written.lower() in absent:
                raise self.error(texts.index(text), "no label. Add one, or remove the row.")
            elif written == text.strip() and text.count('"') % 2:
                raise self.error(
                    texts.index(text), "a quote is unpaired. Keep a label on one line."
                )
            elif listed and uses[label] != 1:
                raise self.error(
                    texts.index(text),
                    f"the label {written[:40]!r} is not among the header's {list(listed)}. "
                    "Spell it as there, in the same case, or add it to the header.",
                )
            spelled[text] = label
        return np.array([spelled[text] for text in texts])


def _opening_quote(text: str, mark: str) -> int | None:
    """Return where the last field of a row starts, if that field is in quotes."""
    if not text.endswith(("'", '"')):
        return None
    quote, start = text[-1], len(text) - 1
    while (start := text.rfind(quote, 0, start)) > 0:
        # A quote within the field is escaped or doubled.
        inner = text[start + 1 : -1].replace("\\\\", "").replace("\\" + quote, "")
        if text[:start].rstrip(" " * (mark != " ")).endswith(mark) and inner.count(quote) % 2 == 0:
            return start
    return None


def trim_padding(X: Batch) -> Batch:
    """Remove the NaN that trail in every channel; return one array if lengths are then equal."""
    if isinstance(X, np.ndarray) and not np.isnan(X[:, 0, -1]).any():
        return X
    series = [x if x[0, -1] == x[0, -1] else x[:, : _unpadded_length(x)] for x in X]
    return np.array(series) if len({x.shape for x in series}) == 1 else series


def _unpadded_length(x: np.ndarray) -> int:
    """Length of (n_channels, n_timepoints) without padding; all of it, if it has no value."""
    return x.shape[1] - int(np.isnan(x).all(axis=0)[::-1].argmin())


def _spelling(label: str) -> str:
    """Write a numeral in its shortest plain form. Unlike float, Decimal keeps every digit."""
    if not _NUMERAL.fullmatch(label):
        return label
    plain = f"{Decimal(label) or Decimal(0):f}"
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def _parse_quickly(cells: list[str], delimiter: str | None) -> np.ndarray | None:
    """Return (n_cells, length), or None unless the cells are plain numbers of one length."""
    # loadtxt would skip an empty cell.
    if all(cell and not cell.isspace() for cell in cells):
        with suppress(ValueError):
            lines = (cell.replace("?", "nan") if "?" in cell else cell for cell in cells)
            return np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
    return None
