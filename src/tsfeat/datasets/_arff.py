"""Weka's ARFF format: attributes that are time points, or one relational one, then the label.

scipy's reader and liac-arff both refuse a comment after a row and take twice as long, and
liac-arff reads no relational attribute.
"""

import re
import warnings

from tsfeat.datasets._names import find_stray, names_owner, stems
from tsfeat.datasets._rows import QUOTED, Loaded, Rows, trim_padding, unquote

_ATTRIBUTE = re.compile(rf"({QUOTED}|[^\s{{]*)\s*(.*)")
_BEFORE_COMMENT = re.compile(rf"""(?:[^'"%]+|{QUOTED}|['"])*""")
_FIELD = re.compile(rf"{QUOTED}|[^\s,]+")
_WEIGHT = re.compile(r"\s*[-+.\deE]+\s*\}")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_arff(header: Rows, rows: Rows) -> Loaded:
    header.texts = [_without_comment(text) for text in header.texts]
    length, relational, target = _read_attributes(header)
    rows.texts = _without_weights(rows, [_without_comment(text) for text in rows.texts])
    if rows.texts[0].startswith("{"):
        raise rows.error(0, "sparse ARFF rows are not supported. Save the file as dense ARFF.")

    if target:  # Weka ignores commas after the label
        rows.texts = [text.rstrip(", \t") for text in rows.texts]
    n_fields = (1 if relational else length) + bool(target)
    rows.texts = [_with_commas(text, n_fields) for text in rows.texts]
    cells, labels = rows.split_labels(",") if target else (rows.texts, [])
    n_channels = 1
    if relational:  # one quoted field, with an escaped line for each channel
        series = [cell.strip().strip("'\"").removesuffix("\\n").split("\\n") for cell in cells]
        n_channels = rows.same([len(channels) for channels in series], "channel(s)")
        cells = [_with_commas(_unescape(cell), length) for channels in series for cell in channels]
    X = trim_padding(rows.block(cells, ",", length).reshape(-1, n_channels, length))
    if not target or all(label.strip() == "?" for label in labels):
        return X, None
    if target == "numeric":
        return X, rows.block(labels, ",", 1)[:, 0]
    # Weka splits classes at spaces too, but other programs leave a class with spaces unquoted.
    listing = target[1:].rpartition("}")[0]
    declared = re.findall(rf"{QUOTED}|[^,\s][^,]*", listing) + _FIELD.findall(listing)
    return X, rows.labels(labels, [_field_text(label) for label in declared], _field_text)


def _read_attributes(header: Rows) -> tuple[int, bool, str]:
    """Return the number of time points, whether they are relational, and the label's type."""
    entries = header.entries()
    names: list[str] = []
    places = []
    relational, target = False, ""
    for i, (key, value) in enumerate(entries):
        if key != "@attribute":
            continue
        _, name, kind, _ = _ATTRIBUTE.split(value, maxsplit=1)
        word = kind.lower()
        is_number = word.startswith(("numeric", "real", "integer"))
        if not target and is_number and entries[i - 1][0] != "@end":
            names.append(unquote(name))
            places.append(i)
        elif not target and word.startswith("relational") and not names:
            relational = True
        elif word.startswith("{") and "}" not in word:
            raise header.error(i, "the classes lack their '}'. Add it, and quote any class with %.")
        elif not target and names and word.startswith(("{", "string")):
            target = kind
        elif not target and names and is_number and not names_owner(name):
            target = "numeric"
        else:
            raise header.error(
                i - 1 if target else i,
                "this attribute does not fit a series. Keep only the numeric attributes, or one "
                "relational attribute, and then the label.",
            )
    if not names:
        raise header.error(-1, "no attribute holds time points. Declare them as numeric.")
    if not target and not relational and len(set(stems(names[-2:]))) > 1:
        if names[-1].lower().startswith(("target", "class", "label", "y")):
            target = "numeric"
            names.pop()
        elif not any(map(names_owner, names[-2:])):
            raise header.error(
                places[-1],
                f"{names[-1]!r} may be a regression target or the last time point. Name it "
                "'target', or number it like the attribute before.",
            )
    if stray := find_stray(names):
        raise header.error(places[stray[0]], stray[1])
    return len(names), relational, target


def _without_comment(text: str) -> str:
    if "%" in text and (found := _BEFORE_COMMENT.match(text)):
        text = found[0]
    return text.strip()


def _without_weights(rows: Rows, texts: list[str]) -> list[str]:
    """Remove the instance weight, such as `{2}`, that may end a row."""
    weighted = []
    for row, text in enumerate(texts):
        if text.endswith("}"):
            body, _, weight = text.rpartition("{")
            if body and _WEIGHT.fullmatch(weight):
                texts[row] = body.rstrip().removesuffix(",").rstrip()
                weighted.append(row)
    if weighted:
        warnings.warn(
            f"{rows.where(weighted[0])}: instance weights are not read. To use them, pass them to "
            "fit as sample_weight.",
            stacklevel=4,
        )
    return texts


def _with_commas(text: str, n_fields: int) -> str:
    """Put commas between fields that tabs or spaces separate."""
    if " " not in text and "\t" not in text:
        return text
    unquoted = text.partition("'")[0].partition('"')[0]
    return text if unquoted.count(",") >= n_fields - 1 else ",".join(_FIELD.findall(text))


def _field_text(text: str) -> str:
    """Return a field's text. Backslash escapes count only inside quotes."""
    text = text.strip()
    return _unescape(text[1:-1]) if re.fullmatch(QUOTED, text) else text


def _unescape(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        octal, other = found.groups()
        return chr(int(octal, 8)) if octal else _ESCAPES.get(other, other)

    return re.sub(r"\\(?:([0-3]?[0-7]{1,2})|(.))", character, text) if "\\" in text else text
