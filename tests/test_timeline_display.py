import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from wearables import PLAN, classifier, recording, study

from tsfeat import ALTTransformer
from tsfeat.plot import TimelineDisplay

TABLE = study().drop(index=range(3200, 3300))
MODEL = classifier().fit(TABLE, TABLE["y"])


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def spans(band):
    return [(path.vertices[:, 0].min(), path.vertices[:, 0].max()) for path in band.get_paths()]


def test_draws_the_signal_and_both_timelines():
    y = TABLE["y"].where(TABLE["t"] < 50)
    _, ax = plt.subplots()
    display = TimelineDisplay.from_estimator(MODEL, TABLE, y, recording="bo", ax=ax)
    display.figure_.canvas.draw()
    bo = TABLE[TABLE["who"] == "bo"]
    assert display.axes_[0] is ax
    assert_array_equal(ax.lines[0].get_ydata(), np.insert(bo["x"], 200, np.nan))
    predicted, true = display.axes_[-1].collections
    assert_allclose(spans(predicted), MODEL.timeline(bo)[["start", "end"]])
    assert_allclose(spans(true), [(0, 4), (6, 10), (10, 20), (20, 30), (30, 40), (40, 50)])
    assert display.true["label"].tolist() == ["sit", *PLAN[:5]]
    assert_array_equal(predicted.get_facecolor()[:6], true.get_facecolor())


@pytest.mark.parametrize("origin", [pd.Timestamp("2024-05-01", tz="Asia/Tokyo"), pd.Timedelta(0)])
def test_long_signals_keep_their_peaks_and_labels_stay_text(origin):
    table = recording(rate=500)
    table.loc[12_345, "x"] = 99
    table["t"] = origin + pd.to_timedelta(table["t"], "s")
    y = table["y"].replace({"sit": r"_$\oops$"})
    display = TimelineDisplay.from_estimator(MODEL, table, y, max_channels=1)
    display.figure_.canvas.draw()
    signal, bands = display.axes_
    assert len(signal.lines[0].get_ydata()) < 9000
    assert signal.lines[0].get_ydata().max() == 99
    assert_allclose(spans(bands.collections[1])[-1][1], bands.get_xlim()[1], rtol=1e-12)
    assert bands.get_xticklabels()[0].get_text() in ("00:00", "0")  # midnight in Tokyo
    assert r"_$\oops$" in [text.get_text() for text in bands.get_legend().get_texts()]


def test_refusals():
    with pytest.raises(ValueError, match=r"\['ann', 'bo', 'cy'\]"):
        TimelineDisplay.from_estimator(MODEL, TABLE, recording="di")
    with pytest.raises(ValueError, match="needs a fitted RecordingClassifier"):
        TimelineDisplay.from_estimator(ALTTransformer(), TABLE)
