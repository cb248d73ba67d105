"""Rows of a text file -> numbers and labels, with errors that name the line."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np

from tsfeat.datasets._columns import Batch

# Leading zeros mark a code, such as 007, rather than a number.
_NUMERAL = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?0*\d\d?)?", re.ASCII)
_MISSING = ("", "?", "na", "n/a", "#n/a", "null")


class Rows:
    """Some lines of a file. A *cell* is the text of one channel; each row has equally many."""

    def __init__(self, path: str | os.PathLike[str], lines: list[str], indices: list[int]) -> None:
        if not indices:
            raise ValueError(f"{path} holds no series. Give it one row of numbers per series.")
        self.path, self.indices, self.texts = path, indices, [lines[i] for i in indices]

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

    def ragged(self, cells: list[str], n_channels: int) -> list[np.ndarray]:
        """Parse series of any lengths into (n_channels, n_timepoints) arrays."""
        widths = [cell.count(",") + 1 for cell in cells]
        starts = range(0, len(cells), n_channels)
        for row, j in enumerate(starts):
            if len(lengths := set(widths[j : j + n_channels])) > 1:
                raise self.error(
                    row,
                    f"channels have the unequal lengths {sorted(lengths)}. Pad them with '?', or "
                    "correct the header if the last one is a label.",
                )
        joined = [",".join(cells[j : j + n_channels]) for j in starts]
        return [x.reshape(n_channels, -1) for x in self.parse(joined, widths[::n_channels])]

    def _parse_slowly(self, cells: list[str], j: int, delimiter: str | None) -> np.ndarray:
        values = []
        for field in map(unquote, cells[j].split(delimiter)):
            try:
                # float() alone would read 1_0 as 10.
                values.append(
                    np.nan if field.lower() in _MISSING else float(field.replace("_", "!"))
                )
            except ValueError:
                raise self.error(
                    j * len(self.texts) // len(cells),
                    f"{field[:40]!r} is not a number. Use a decimal point, no thousands "
                    "separator, NaN for a missing value, and no row of column names.",
                ) from None
        return np.array(values)

    def split_labels(self, mark: str) -> tuple[list[str], list[str]]:
        """Return each row's values, and the label after its last `mark` outside quotes."""
        bodies, labels = [], []
        for row, text in enumerate(self.texts):
            text = text.rstrip()
            opening = text.rfind(text[-1], 0, -1) if text[-1] in "'\"" else -1
            cut = text.rfind(mark, 0, opening if opening > 0 else None)
            if cut < 0:
                raise self.error(row, f"no label. Add one after {mark!r}, or correct the header.")
            bodies.append(text[:cut])
            labels.append(text[cut + 1 :])
        return bodies, labels

    def labels(self, texts: list[str], declared: Sequence[str] = ()) -> np.ndarray:
        """Return class labels, spelled by a rule that does not depend on the other rows."""
        listed = dict.fromkeys(map(unquote, declared))
        uses = Counter(map(_spelling, listed))
        spelled = {}
        for text in dict.fromkeys(texts):
            written = unquote(text)
            label = _spelling(written)
            if written in listed and uses[label] > 1:  # the header tells 1.1 from 1.10
                label = written
            elif written in ("", "?", "NaN", "nan") and written not in listed:
                raise self.error(texts.index(text), "no label. Add one, or remove the row.")
            elif text.count('"') % 2:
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


def unquote(text: str) -> str:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] in "'\"":
        return text[1:-1].replace("\\'", "'").strip()
    return text


def trim_padding(X: Batch) -> Batch:
    """Remove the NaN that trail in every channel; return one array if lengths are then equal."""
    if isinstance(X, np.ndarray) and not np.isnan(X[:, 0, -1]).any():
        return X
    series = [x if x[0, -1] == x[0, -1] else x[:, : unpadded_length(x)] for x in X]
    return np.array(series) if len({x.shape for x in series}) == 1 else series


def unpadded_length(x: np.ndarray) -> int:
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
