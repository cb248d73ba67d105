import csv
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tsfeat.datasets import load_series

pytestmark = pytest.mark.filterwarnings("error")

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
    "last.csv": "t0,t1,t2,label,\nV,V,V,,\n0.5,,-2,1,\n4,5,6e1,Up,\n",
    "quoted.csv": '"1","0.5","NA","-2"\n"Up","4","5","6e1"\n',
}


@pytest.fixture
def load(tmp_path):
    def load(text, name="a.ts", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_series(tmp_path / name, **options)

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
    assert load('"a ""b"", c",5,3,1', "a.csv")[1].tolist() == ['a "b", c']
    assert load('5,3,"a,""b"""', "a.csv", label_column="last")[1].tolist() == ['a,"b"']


def test_timestamps_order_and_align_the_channels(load):
    X, _ = load(STAMPED + "(10,3), (8,1), (9,?):(9,5),(11,7):a\n(0,1):(0,2):a")
    assert_array_equal(X[0], [[1, nan, 3, nan], [nan, 5, nan, 7]])
    assert X[1].tolist() == [[1], [2]]
    X, _ = load(STAMPED + "(2024-01-01 10:00:00,2),(2024-01-01 09:00:00,1):a")
    assert X.tolist() == [[[1, 2]]]


@pytest.mark.parametrize("header", ["", "@equalLength true\n@seriesLength 3\n"])
@pytest.mark.parametrize("time", ["{}", "0.{}", "2024-01-01 00:0{}:00"])
def test_a_skipped_timestamp_is_a_gap(load, header, time):
    rows = [",".join(f"({time.format(t)},{t})" for t in row) for row in ([0, 1, 2], [3, 4, 7])]
    X, _ = load(header + STAMPED + ":a\n".join([*rows, ""]))
    assert X[0].tolist() == [[0, 1, 2]]
    assert_array_equal(X[1], [[3, 4, nan, nan, 7]])


def test_timestamps_on_no_clock_keep_their_order_and_warn(load):
    with pytest.warns(UserWarning, match="line 5: timestamps are unevenly spaced") as caught:
        X, _ = load(STAMPED + "(0,1),(1,1),(2,1):a\n(0,1),(1,2),(3.5,3):a")
    assert X[1].tolist() == [[1, 2, 3]]
    assert caught[0].filename == __file__


def test_series_length_counts_the_pairs_of_each_channel(load):
    X, _ = load("@equalLength true\n@seriesLength 2\n" + STAMPED + "(0,1),(1,2):(1,3),(2,4):a")
    assert_array_equal(X, [[[1, 2, nan], [nan, 3, 4]]])
    X, _ = load("@equalLength true\n@seriesLength 4\n" + STAMPED + "(0,1),(1,2),(3,4):a")
    assert_array_equal(X, [[[1, 2, nan, 4]]])


@pytest.mark.parametrize("header", ["@targetlabel false", "@classLabel false"])
def test_unlabelled_rows_may_end_in_a_colon(load, header):
    X, y = load(f"@dimension 2\n{header}\n@data\n1,2:3,4:\n5,6:7,8:\n")
    assert (X.tolist(), y) == ([[[1, 2], [3, 4]], [[5, 6], [7, 8]]], None)


@pytest.mark.parametrize(
    "labels",
    [
        ["walk up", "sit", "walk"],
        ["1:2", "2", "stage: a b"],
        ['5"', "it's, x", "%", "#"],
        ["'a'", "a"],
    ],
)
def test_ts_classes_are_listed_without_quotes(load, labels):
    rows = "".join(f"5,3:{label}\n" for label in labels)
    X, y = load(f"@classLabel true {' '.join(sorted(labels))}\n@data\n{rows}")
    assert (X.tolist(), y.tolist()) == ([[[5, 3]]] * len(labels), labels)


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize(
    "names",
    [
        "label,0,1,2",
        "label,0.0,0.5,1.0",
        "Class,4000,3990,3900",
        "label,0ms,10ms,20ms",
        "target,0,1,2",
        "species,t0,t1,t2",
        "# label,0,1,2",
        "0,1,2,label",
        "0,1,2,target",
        "0.0,0.5,1.0,class",
        "t0,t1,t2,y",
        "# t0,t1,t2,label",
    ],
)
def test_names_are_skipped_and_place_the_label(load, names, delimiter):
    last = names.endswith(("label", "target", "class", "y"))
    rows = "5,3,4,1\n2,7,1,2\n" if last else "1,5,3,4\n2,2,7,1\n"
    X, y = load(f"{names}\n{rows}".replace(",", delimiter) * 2, "a.txt")
    assert (X.tolist(), y.tolist()) == ([[[5, 3, 4]], [[2, 7, 1]]] * 2, ["1", "2"] * 2)


@pytest.mark.parametrize(
    "names", ["0,1,2,3", "0,0,1,2", "1,2,3,4", "species,400.1,402.3,405", "y,1,2,3", "#,1,2,3"]
)
def test_a_first_row_that_may_be_names_is_refused(load, names):
    text = f"{names}\n1,5,3,4\n2,2,7,1\n"
    with pytest.raises(ValueError, match="line 1: this row looks like numbered column names"):
        load(text, "a.csv")
    assert len(load("label,t0,t1,t2\n" + text, "a.csv")[0]) == 3


@pytest.mark.parametrize("first", ["target", "patient", "y"])
def test_a_class_may_be_called_like_a_column(load, first):
    labels = [first, "other", first]
    assert load("".join(f"{name},1,2,4\n" for name in labels), "a.csv")[1].tolist() == labels


@pytest.mark.parametrize("delimiter", ",\t ")
@pytest.mark.parametrize("classes", [["0", "1"], ["up", "down"]])
@pytest.mark.parametrize("n", [4, 300])
@pytest.mark.parametrize("kind", ["fractions", "counts", "starts at zero"])
def test_a_label_that_comes_last_is_asked_about(load, kind, n, classes, delimiter):
    values = np.random.default_rng(0).normal(size=(n, 6))
    values = np.rint(500 + 30 * values) if kind == "counts" else values
    values[:, 0] *= kind != "starts at zero"
    labels = classes * (n // 2)
    rows = zip(values.tolist(), labels, strict=True)
    text = "\n".join(delimiter.join([*map(str, x), label]) for x, label in rows)
    with pytest.raises(ValueError, match=r"label may not come first\. Pass label_column='last'"):
        load(text, "a.txt")
    X, y = load(text, "a.txt", label_column="last")
    assert (X[:, 0].tolist(), y.tolist()) == (values.tolist(), labels)


def test_label_column_settles_a_doubt(load):
    text = "0.5,3,1\n0.7,2,4\n"
    with pytest.raises(ValueError, match="fractions that seldom repeat"):
        load(text, "a.csv")
    assert load(text, "a.csv", label_column="first")[1].tolist() == ["0.5", "0.7"]
    X, y = load(text, "a.csv", label_column="none")
    assert (X.tolist(), y) == ([[[0.5, 3, 1]], [[0.7, 2, 4]]], None)
    with pytest.raises(ValueError, match="each row a class of its own"):
        load("".join(f"file{i},5,3\n" for i in range(20)), "a.csv")
    with pytest.raises(ValueError, match="label_column=-1 is not valid"):
        load(text, "a.csv", label_column=-1)
    with pytest.raises(ValueError, match="Leave label_column out"):
        load(CLEAN["a.ts"], label_column="last")


@pytest.mark.parametrize("delimiter", ["\t", " ", ",", " , "])
def test_comment_marks_may_be_labels(load, delimiter):
    rows = [delimiter.join([label, "5", "3", "4"]) for label in "#a%"]
    X, y = load("\n".join(["# made in 2024", *rows, "% 3 rows", "#"]), "a.txt")
    assert (X.tolist(), y.tolist()) == ([[[5, 3, 4]]] * 3, ["#", "a", "%"])


@pytest.mark.parametrize("name", ["id", "subject", "PatientID", "'record id'", "age", "class"])
@pytest.mark.parametrize("place", [1, 2, 4])
def test_other_arff_attributes_do_not_become_time_points(load, name, place):
    lines = (ARFF + "@attribute c {a}\n@data\n1,2,3,4,a").split("\n")
    lines.insert(place, f"@attribute {name} numeric")
    with pytest.raises(ValueError, match=f"line {place + 1}: .* does not look like a time point"):
        load("\n".join(lines), "a.arff")


def test_arff_time_points_need_no_numbers(load):
    names = "".join(f"@attribute {name} real\n" for name in ["jan", "feb", "mar"])
    assert load(names + "@attribute c {a}\n@data\n1,2,3,a", "a.arff")[0].tolist() == [[[1, 2, 3]]]


@pytest.mark.parametrize(
    ("written", "label"),
    [
        ("a", "a"),
        ("'5%'", "5%"),
        (r"'5\%'", "5%"),
        (r"'it\'s, so'", "it's, so"),
        (r'"say \"hi\""', 'say "hi"'),
        (r"'a\\'", "a\\"),
        (r"'a\tb\nc'", "a\tb\nc"),
        ("'a {2}'", "a {2}"),
    ],
)
@pytest.mark.parametrize("kind", ["string", "{{{}, b}}", "{{{} b}} % {{c}}"])
@pytest.mark.parametrize(
    "row", ["1,2,3,{}", "1,2,3,{},", "1\t2\t3\t{} % it's a note", "1 2, 3 {}%note"]
)
def test_arff_quotes_escapes_comments_and_separators(load, written, label, kind, row):
    text = f"{ARFF}@attribute c {kind.format(written)}\n@data % note\n{row.format(written)}\n"
    X, y = load(text, "a.arff")
    assert (X.tolist(), y.tolist()) == ([[[1, 2, 3]]], [label])


@pytest.mark.parametrize("row", ["'1,2\\n3,4',a,{2}", "'1 2\\n3\\t4'\ta {0.5} % note"])
def test_arff_weights_are_left_out_with_a_warning(load, row):
    with pytest.warns(UserWarning, match="line 8: instance weights") as caught:
        X, y = load(RELATIONAL + "@attribute c {a}\n@data\n" + row, "a.arff")
    assert (X.tolist(), y.tolist()) == ([[[1, 2], [3, 4]]], ["a"])
    assert caught[0].filename == __file__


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
        ("a.ts", STAMPED + "(1,1),(,2):a", "line 4 holds the text ''"),
        ("a.ts", STAMPED + "(1,1),(NaN,2):a", "line 4: a timestamp is missing"),
        ("a.ts", STAMPED + "(29-01-24,1),(01-02-24,2):a", "line 4 holds the text '29-01-24'"),
        ("a.ts", STAMPED + "(0,1),(1,1),(2,1),(9999999,2):a", "line 4: the times jump from 2"),
        ("a.ts", "@seriesLength 3\n" + STAMPED + "(0,1),(1,2):a", "line 5: 2 timestamps"),
        ("a.ts", "@equalLength true\n" + STAMPED + "(0,1):a\n(0,1),(1,2):a", "line 6: 2 time"),
        ("a.ts", "@classLabel true sit walk up\n@data\n1:sit up", "line 3: the label 'sit up'"),
        ("a.ts", STAMPED + "(1,1),(2):a", "line 4: a pair is malformed"),
        ("a.tsv", "1\t2\n1\t2\t3\n1\t2\t3", r"line 1: 1 value\(s\), but others have 2"),
        ("a.tsv", "1\t2\t3\n\t2\t3", "line 2: no label"),
        ("a.csv", "a;2,5;3,5\nb;2,5;3,5", "line 1: '2,5' is not a number. Use a decimal point"),
        ("a.csv", "label,0,,2\na,5,3,1", "line 1: .* column names"),
        ("a.csv", "label,t1,t10,t2,t3\na,5,3,1,2", "line 1: 't2' follows 't10'"),
        ("a.csv", "a,5V,3V\nb,5,3", "line 1: '5V' is not a number"),
        ("a.tsv", "a\t5\t3\n#\t5\t3x\nb\t5\t3", "line 2: '3x' is not a number"),
        ("a.csv", "a,5,3\n% fat,5,3\nb,5,3", "line 2: this may be a comment or a series"),
        ("a.csv", ",label,t0,t1\n0,1,5,3", "line 1: the first column has no name"),
        ("a.csv", ",0,1,2\n0,1,5,3", "line 1: the first column has no name"),
        ("a.csv", "id,label,t0,t1\n7,1,5,3", "line 1: 'label' is an inner column"),
        ("a.csv", "id,0,1,2,label\n7,1,5,3,a", "line 1: 'id' does not look like a time point"),
        ("a.csv", "label,age,t0,t1\na,61,5,3", "line 1: 'age' does not look like a time point"),
        ("a.csv", "t0,t1,t2,species\n1,5,3,2", "line 1: the last column is named 'species'"),
        ("a.csv", 'a,5,3\nb",5,3', "line 2: a quote is unpaired"),
        ("a.csv", "a,5,3\nb,1,1\nTotal,6,4", "line 3: this row looks like a total"),
        ("a.csv", "1,5,3\nNA,1,1\n2,6,4", "line 2: no label"),
        ("a.tsv", "1\t5\t3\n2\t1\t1\nnull\t6\t4", "line 3: no label"),
        ("a.csv", "time,ax,ay,label\n0,5,3,a\n1,4,2,a", "line 1: 'time' would .* one reading"),
        ("a.csv", "who,x,y,z,doing\n1,5,3,2,a", "line 1: 'y' is an inner .* one reading"),
        ("a.txt", "1\n2\n", "line 1: no values"),
        ("a.txt", b"1,2\n\xe9,3", "line 2: not UTF-8"),
        ("a.arff", ARFF + "@attribute c {a}\n@data\n1,2,a", r"line 7: 2 value\(s\)"),
        ("a.arff", ARFF + "@attribute age real\n@data\n1,2,3,4", "line 5: 'age' may be"),
        ("a.arff", "@attribute id string\n" + ARFF + "@data\na,1,2,3", "line 1: this attribute"),
        ("a.arff", RELATIONAL + "@data\n'1,2'\n'1,2'\n'1,2\\n3,4'", r"line 9: 2 channel\(s\)"),
        ("a.arff", RELATIONAL + "@attribute subject real\n@data\n'1,2',3", "line 6: this attr"),
        ("a.arff", ARFF + "@attribute c {5%,9%}\n@data\n1,2,3,5%", "line 5: .* quote any class"),
        ("a.arff", ARFF + "@attribute c string\n@data\n1 2 3 4 a", r"line 7: 4 value\(s\)"),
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


def test_na_is_a_class_among_words(load):
    assert load("EU,5,3\nNA,1,1\nEU,6,4", "a.csv")[1].tolist() == ["EU", "NA", "EU"]
