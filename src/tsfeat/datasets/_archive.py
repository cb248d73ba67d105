"""The archives' file formats -> `X` and `y`: tell the format, and find the header and the rows."""

import os
import re
from pathlib import Path

from tsfeat._core.checks import require_choice
from tsfeat.datasets._arff import read_arff
from tsfeat.datasets._rows import Loaded, Rows
from tsfeat.datasets._ts import read_ts
from tsfeat.datasets._ucr import read_ucr

_BLANK = re.compile(r"[\s,;]*$")
_COMMENT = re.compile(r"\s*(%|#(?!N/A|\S*?!))")  # but not a spreadsheet's #N/A or #DIV/0!
_DATA = re.compile(r"\s*@data[\s,;]*([%#]|$)", re.IGNORECASE)
_LABEL_COLUMNS = ("auto", "first", "last", "none")


def load_series(path: str | os.PathLike[str], *, label_column: str = "auto") -> Loaded:
    """Read a file in a format of the UCR and UEA archives.

    Parameters
    ----------
    path : str or path
        A UTF-8 file: `.ts`, `.arff` (plain or relational), or text (`.tsv`, `.txt`, `.csv`) with
        one series a row, split by tabs, semicolons, bars, commas or spaces.
    label_column : {"auto", "first", "last", "none"}, default="auto"
        Where the rows of a text file have their label. "auto" follows the names of the columns.
        Without those it takes the first, and raises if that does not look like classes.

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
        With the file and line, if a row is malformed, disagrees with the header, or could be
        read in two ways.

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
    require_choice("label_column", label_column, _LABEL_COLUMNS)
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
        return read_ucr(Rows(path, lines, kept), label_column)
    if label_column != "auto":
        raise ValueError(f"{path} has a header that places the label. Leave label_column out.")
    header = Rows(path, lines, [i for i in kept if i <= data and lines[i].lstrip()[0] == "@"])
    rows = Rows(path, lines, [i for i in kept if i > data and not _COMMENT.match(lines[i])])
    is_arff = any(text.lstrip().lower().startswith("@attribute") for text in header.texts)
    return read_arff(header, rows) if is_arff else read_ts(header, rows)
