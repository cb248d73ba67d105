"""What the names of a file's columns say: which are time points, and which are something else."""

import re
from collections import Counter

_LABEL = re.compile(r"y|((class|target|activity)[ _.]?)?(class|label|target|activity)(e?s)?")
_OWNER = re.compile(
    r"\b(id|index|idx|unnamed|subject|subj|patient|participant|person|user|group|fold|session"
    r"|trial|recording)(id)?\b"
)
_TIME = re.compile(r"\b(t|ts|time|timestamp|datetime|elapsed|seconds|ms|epoch|sample|frame|row)\b")
_NO_NUMBERS = str.maketrans("", "", "0123456789.-+")

ONE_READING_A_ROW = (
    "If each row is one reading, read the file with pandas or polars, and pass the table to "
    "segment, from_long or RecordingClassifier."
)


def names_label(name: str) -> bool:
    return bool(_LABEL.fullmatch(name.lower()))


def names_owner(name: str) -> bool:
    """Tell whether a name such as `id` or `SubjectNo` says whose a row is, or which it is."""
    return bool(_OWNER.search(_words(name)))


def names_time(name: str) -> bool:
    """Tell whether a name such as `time_s` or `SampleNo` says when a reading was taken."""
    return bool(_TIME.search(_words(name)))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()


def stems(names: list[str]) -> list[str]:
    """Return the names without their numbers: `att1` and `att2` share a stem."""
    joined = re.sub(r"e[-+]\d", "", "\n".join(names).lower())  # as in 1e-05
    return joined.translate(_NO_NUMBERS).split("\n")


def find_stray(names: list[str]) -> tuple[int, str] | None:
    """Return the place of the first name that is not the next time point's, and a message."""
    if len(names) < 2:
        return None
    all_stems = stems(names)
    uses = Counter(all_stems)
    lone = [i for i, stem in enumerate(all_stems) if uses[stem] == 1]
    numbered = 2 * len(lone) <= len(names)
    for i in lone:
        if names[i].lower() in ("t", "time", "timestamp"):
            return i, f"{names[i]!r} would become a time point. Remove it. {ONE_READING_A_ROW}"
        if numbered or names_owner(names[i]) or names_label(names[i]):
            return i, (
                f"{names[i]!r} does not look like a time point, and would become one. Remove it "
                "with its values or, if it is a time point, number it like the others."
            )
    # Sorting columns by name puts t10 before t2.
    prefix = names[0].rstrip("0123456789")
    suffixes = [name.removeprefix(prefix) for name in names]
    if all(map(str.isdecimal, suffixes)):
        numbers = list(map(int, suffixes))
        if sorted(numbers) not in (numbers, numbers[::-1]):
            i = next(i for i in range(1, len(names)) if numbers[i] < numbers[i - 1])
            return i, f"{names[i]!r} follows {names[i - 1]!r}. Put the columns in order of time."
    return None
