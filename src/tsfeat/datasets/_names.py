"""What the names of a file's columns say: which are time points, and which are something else."""

import re
from collections import Counter

_LABEL = re.compile(r"y|((class|target|activity)[ _.]?)?(class|label|target|activity)(e?s)?")
_OWNER = re.compile(
    r"\b(id|index|idx|unnamed|subject|subj|patient|participant|person|user|group|fold|session"
    r"|trial|recording)(id)?\b"
)
_NO_NUMBERS = str.maketrans("", "", "0123456789.-+")


def names_label(name: str) -> bool:
    return bool(_LABEL.fullmatch(name.lower()))


def names_owner(name: str) -> bool:
    """Tell whether a name such as `id` or `SubjectNo` says whose a row is, or which it is."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return bool(_OWNER.search(" ".join(words).lower()))


def stems(names: list[str]) -> list[str]:
    """Return the names without their numbers: `att1` and `att2` share a stem."""
    joined = re.sub(r"e[-+]\d", "", "\n".join(names).lower())  # as in 1e-05
    return joined.translate(_NO_NUMBERS).split("\n")


def find_stray(names: list[str]) -> int | None:
    """Return the place of the first name that is not a time point's, such as `age` in `t0, t1`."""
    all_stems = stems(names)
    uses = Counter(all_stems)
    lone = [i for i, stem in enumerate(all_stems) if uses[stem] == 1]
    numbered = 2 * len(lone) <= len(names)
    strays = (i for i in lone if numbered or names_owner(names[i]) or names_label(names[i]))
    return next(strays, None) if len(names) > 1 else None


def stray_message(name: str) -> str:
    return (
        f"{name!r} does not look like a time point, and would become one. Remove it with its "
        "values or, if it is a time point, number it like the others."
    )
