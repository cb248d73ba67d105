import csv
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tsfeat.datasets import load_series

nan = np.nan
TS = "@problemName t\n@univariate true\n@equalLength true\n@seriesLength 3\n@classLabel true 1 Up\n"
ARFF = "@relation t\n" + "".join(f"@attribute att{i} numeric\n" for i in range(3))
RELATIONAL = (
    "@relation t\n@attribute r relational\n@attribute a0 numeric\n@attribute a1 numeric\n@end r\n"
)
STAMPED = "@timeStamps true\n@classLabel true a\n@data\n"
CLEAN = {
    "a.ts": TS + "@data\n0.5,?,-2:1.0\n4,5,6e1:Up\n",
    "a.arff": ARFF + "@attribute c {1, 'Up'}\n@data\n0.5,?,-2,1\n4,5,6e1,'Up'\n",
    "a.tsv": "1\t0.5\tNaN\t-2\nUp\t4\t5\t6e1\n",
    "spaces.txt": "  1.0000000e+00   0.5 nan -2\n  Up 4  5 6e1 \n",
    "commas.txt": "+1, 0.5, ?, -2\nUp, 4, 5, 6e1\n",
    "sheet.csv": "My export;;;\n;;;\nlabel;t0;t1;t2\n1;0.5;;-2;\n;;;\nUp;4;5;6e1;\n",
    "quoted.csv": '"1","0.5","NA","-2"\n"Up","4","5","6e1"\n',
}


@pytest.fixture
def load(tmp_path):
    def load(text, name="a.ts"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_series(tmp_path / name)

    return load


def test_real_files(shared):
    cases = list(csv.DictReader((shared / "formats/expected.csv").read_text().splitlines()))
    assert cases
    for case in cases:
        X, y = load_series(shared / "formats" / case["file"])
        lengths = [x.shape[1] for x in X]
        found = len(X), len(X[0]), min(lengths), max(lengths), sum(np.isnan(x).sum() for x in X)
        keys = "n_cases", "n_channels", "min_length", "max_length", "n_missing"
        assert found == tuple(int(case[key]) for key in keys), case["file"]
        assert isinstance(X, list) == (min(lengths) < max(lengths))
        assert X[0][0, 0] == float(case["first_value"])
        assert X[-1][-1, -1] == float(case["last_value"])
        labels = case["labels"].split("|")
        if case["file"].startswith("Covid"):
            assert y.tolist() == list(map(float, labels))
        else:
            assert y.tolist() == [v.removesuffix(".0000000e+00") for v in labels]


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n \n"),
        lambda text: "A title\n# 1 comment\n" + text.rstrip("\n"),
        lambda text: text.replace("@data", "@DATA").replace("Label true", "LABEL True"),
    ],
)
def test_every_format_and_spelling_agrees(load, name, change):
    X, y = load(change(CLEAN[name]), name)
    assert_array_equal(X, np.array([[[0.5, nan, -2]], [[4, 5, 60]]]), strict=True)
    assert y.tolist() == ["1", "Up"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ts", "@equalLength false\n@classLabel false\n@data\n1,2:3,?\n5:6\n"),
        ("a.arff", RELATIONAL + "@data\n'1,2\\n3,?'\n\"5,?\\n6,?\"\n"),
    ],
)
def test_unlabelled_channels_of_unequal_series(load, name, text):
    X, y = load(text, name)
    assert y is None
    assert_array_equal(X[0], [[1, 2], [3, nan]])
    assert X[1].tolist() == [[5], [6]]


def test_trailing_nan_is_padding_unless_lengths_are_declared_equal(load):
    assert [x.tolist() for x in load("1,1,NaN\n2,3,4", "a.txt")[0]] == [[[1]], [[3, 4]]]
    assert_array_equal(load(TS + "@data\n1,2,?:1")[0], [[[1, 2, nan]]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ts", "@targetLabel true\n@data\n1,2,3:0.25"),
        ("a.arff", ARFF + "@attribute target numeric\n@data\n1,2,3,0.25"),
    ],
)
def test_regression_targets(load, name, text):
    X, y = load(text, name)
    assert (X.tolist(), y.tolist()) == ([[[1, 2, 3]]], [0.25])


def test_numbered_arff_attributes_are_all_time_points(load):
    X, y = load(ARFF + "@data\n1,2,3", "a.arff")
    assert (X.tolist(), y) == ([[[1, 2, 3]]], None)


def test_only_equal_numbers_become_one_label(load):
    distinct = ["9007199254740993", "9007199254740992", "007", "7", "a", "A", "1_0", "10", "#1"]
    text = "".join(f"{label}\t5\t3\n" for label in [*distinct, "-0.0", "1.0e+01", "2.50"])
    assert load(text, "a.tsv")[1].tolist() == [*distinct, "0", "10", "2.5"]
    assert load("@classLabel true 1.1 1.10\n@data\n1:1.10\n2:1.1")[1].tolist() == ["1.10", "1.1"]


def test_quoted_label_may_hold_the_separator(load):
    text = ARFF + "@attribute c {'a, b',c}\n@data\n1,2,3,'a, b'"
    assert load(text, "a.arff")[1].tolist() == ["a, b"]
    assert load('"a, b",5,3,1', "a.csv")[1].tolist() == ["a, b"]


def test_timestamps_order_and_align_the_channels(load):
    X, _ = load(STAMPED + "(10,3), (8,1), (9,?):(9,5),(11,7):a\n(0,1):(0,2):a")
    assert_array_equal(X[0], [[1, nan, 3, nan], [nan, 5, nan, 7]])
    assert X[1].tolist() == [[1], [2]]
    X, _ = load(STAMPED + "(2024-01-01 10:00:00,2),(2024-01-01 09:00:00,1):a")
    assert X.tolist() == [[[1, 2]]]


def test_skipped_timestamps_warn(load):
    with pytest.warns(UserWarning, match="line 5: timestamps are unevenly spaced"):
        load(STAMPED + "(0,1),(1,1):a\n(0,1),(1,2),(5,3):a")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.ts", TS + "@data\n1,2,3:1\n\n1,2:1", r"line 9: 2 value\(s\), but the header .* 3"),
        ("a.ts", TS + "@data\n1,2,3:1\n1,x,3:1", "line 8: 'x' is not a number"),
        ("a.ts", TS + "@data\n1,2,3:1,2,3:1", r"line 7: 2 channel\(s\)"),
        ("a.ts", TS + "@data\n1,2,3:up", "line 7: the label 'up' is not among"),
        ("a.ts", TS + "@data\n1,2,3", "line 7: no label"),
        ("a.ts", TS + "@missing false\n@data\n1,?,3:1", "line 8: a value is missing"),
        ("a.ts", TS + "@missing maybe\n@data\n1,2,3:1", "line 6: 'maybe' is not valid"),
        ("a.ts", TS + "@data\n(0,1),(1,2),(2,3):1", "line 7: @timeStamps"),
        ("a.ts", TS + "1,2,3:1", "no @data line"),
        ("a.ts", TS + "@data\n", "holds no series"),
        ("a.ts", "@problemName t\n@data\n1,2:1", "line 2: the header does not say"),
        ("a.ts", "@classLabel false\n@data\n1,2:1", "line 3: channels have the unequal"),
        ("a.ts", "@classLabel false\n@data\n1,2\n1,2,1_0", "line 4: '1_0' is not a number"),
        ("a.ts", STAMPED + "(1,1),(1,2):a", "line 4: a channel has two values at time 1"),
        ("a.ts", STAMPED + "(1,1):a\n(01/02/2024,1):a", "line 5 holds the text '01/02/2024'"),
        ("a.ts", STAMPED + "(1,1),(,2):a", "line 4: a timestamp is missing"),
        ("a.ts", STAMPED + "(1,1),(2):a", "line 4: a pair is malformed"),
        ("a.tsv", "1\t2\n1\t2\t3\n1\t2\t3", r"line 1: 1 value\(s\), but others have 2"),
        ("a.tsv", "1\t2\t3\n\t2\t3", "line 2: no label"),
        ("a.csv", "a;2,5;3,5\nb;2,5;3,5", "line 1: '2,5' is not a number. Use a decimal point"),
        ("a.csv", "label,0,1,2\na,5,3,1", "line 1: .* column names"),
        ("a.csv", 'a,5,3\nb",5,3', "line 2: a quote is unpaired"),
        ("a.csv", "a,5,3\nb,1,1\nTotal,6,4", "line 3: this row looks like a total"),
        ("a.txt", "1\n2\n", "line 1: no values"),
        ("a.txt", b"1,2\n\xe9,3", "line 2: not UTF-8"),
        ("a.arff", ARFF + "@attribute c {a}\n@data\n1,2,a", r"line 7: 2 value\(s\)"),
        ("a.arff", ARFF + "@attribute age real\n@data\n1,2,3,4", "line 5: 'age' may be"),
        ("a.arff", "@attribute id string\n" + ARFF + "@data\na,1,2,3", "line 1: this attribute"),
        ("a.arff", RELATIONAL + "@data\n'1,2'\n'1,2'\n'1,2\\n3,4'", r"line 9: 2 channel\(s\)"),
        ("a.arff", ARFF + "@data\n{0 1}", "line 6: sparse"),
    ],
)
def test_errors_name_file_line_and_cause(load, name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        load(text, name)


def test_import_needs_no_pandas_and_loads_no_torch_or_matplotlib():
    # pandas is blocked rather than counted: scikit-learn loads it wherever it is installed.
    code = (
        "import sys; sys.modules['pandas'] = None; import tsfeat.datasets; "
        "print({'torch', 'matplotlib'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
