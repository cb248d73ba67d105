import io
import re
from itertools import combinations
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from estimators import alt, both, paper_alt, prism
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import freqz, lfilter
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from tsfeat import ALTRegressor
from tsfeat.datasets import make_series
from tsfeat.plot import (
    EvidenceDisplay,
    FiltersDisplay,
    FrequencyDisplay,
    LawsDisplay,
    TrainingCurveDisplay,
)

shapes = pytest.mark.parametrize(("n_channels", "n_classes"), [(1, 2), (61, 50)])


@pytest.fixture(autouse=True)
def canvas():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def data(n_channels, n_classes):
    """Its labels and names are not valid mathtext, so drawing them as such would raise."""
    X, y = make_series(150, n_channels, 64, n_classes, random_state=0)
    return X, np.array([f"_$a^^{i}$" for i in y]), [f"_$b__{c}$" for c in range(n_channels)]


def svg(display):
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(file := io.StringIO(), format="svg")
    return file.getvalue()


@both
@shapes
def test_evidence(make, n_channels, n_classes):
    X, y, names = data(n_channels, n_classes)
    model = make().fit(X, y)
    display = EvidenceDisplay.from_estimator(model, X[0], target=y[1], channel_names=names)
    assert_allclose(display.evidence, model.explain(X[:1], y[1])[0])
    assert len(display.axes_) == min(n_channels, 7)
    assert f"Evidence for {y[1]} " in svg(display)

    display = EvidenceDisplay.from_estimator(model, X[0], target=y[1], versus=y[0])
    assert_allclose(display.evidence, model.explain(X[:1], y[1], versus=y[0])[0])
    chance = dict(zip(model.classes_, model.predict_proba(X[:1])[0], strict=True))
    assert (display.probability, display.versus_probability) == (chance[y[1]], chance[y[0]])
    assert f">Evidence for {y[1]} rather than {y[0]}<" in svg(display)


def test_versus_the_predicted_class_gives_the_runner_up():
    X, y, _ = data(1, 3)
    model = alt(max_laws=64).fit(X, y)
    _, second, first = model.classes_[model.predict_proba(X[:1])[0].argsort()]
    assert EvidenceDisplay.from_estimator(model, X[0], versus=second).label == first
    assert EvidenceDisplay.from_estimator(model, X[0], versus=first).label == second
    with pytest.raises(ValueError, match="a class other than target"):
        EvidenceDisplay.from_estimator(model, X[0], target=first, versus=first)

    display = FrequencyDisplay.from_estimator(model, X[:9], target=first, versus=second)
    total = model.explain(X[:9], first, versus=second).sum() / 9
    assert np.sum(list(display.evidence.values())) == pytest.approx(total, abs=1e-3)
    assert f">Evidence for {first} rather than {second}<" in svg(display)


def planted(period, strength, n_channels=3, length=256):
    """Smooth noise, as real series have, and a wave of that strength in channel 1."""
    rng = np.random.default_rng(0)
    X = lfilter([0.4], [1, -0.9], rng.normal(size=(len(strength), n_channels, length)))
    cycles = np.arange(length) / period + rng.random((len(X), 1))
    X[:, 1] += strength[:, None] * np.sin(2 * np.pi * cycles)
    return X


@pytest.mark.parametrize("period", [3, 11, 45])
@pytest.mark.parametrize("families", ["auto", ["laws"], ["spectrum"]], ids=str)
def test_the_weight_lies_at_a_planted_wave(period, families):
    y = np.arange(120) % 2
    model = alt(families=families).fit(planted(period, 2 * y), y)
    display = LawsDisplay.from_estimator(model)
    assert display.scales.tolist() == [2, 4, 8, 16, 32, 64, 128, 256]
    column = np.searchsorted(display.scales, period) - 1
    assert display.weights[1].sum() > 0.8
    assert display.weights[1, max(column - 1, 0) : column + 2].sum() > 0.55
    assert abs(display.weights[1].argmax() - column) <= (families != ["spectrum"])
    shares = {name: weights.sum() for name, weights in display.by_family.items()}
    assert shares == pytest.approx(model.family_weights_)


@pytest.mark.parametrize("scale", range(5))
def test_a_covariance_feature_lies_at_its_scale_and_in_both_its_channels(scale):
    X, y, _ = data(3, 2)
    model = alt(families=["covariance"]).fit(X, y)
    coef = model.model_.readout.coef.reshape(2, 5, 6)  # class, scale, pair of channels
    coef[:] = 0
    coef[0, scale, 2] = 1  # channels 0 and 2
    weights = LawsDisplay.from_estimator(model).weights
    assert_allclose(weights.sum(axis=1), [0.5, 0, 0.5])
    assert weights[0].argmax() == scale  # two runs of 2**scale points make a wave


def test_the_weights_are_those_of_the_table_of_laws():
    X, y, _ = data(3, 3)
    model = alt(families=["laws"], windows=[(5, 2, 1), (25, 4, 1)], max_laws=128).fit(X, y)
    # Two taps two apart follow periods of 4 to 8; four taps four apart, of 8 to 32.
    spread = {2: np.array([0, 1, 0, 0, 0]), 4: np.array([0, 0, 0.5, 0.5, 0])}
    table, expected = model.law_table(), np.zeros((3, 5))
    for channels, step, weight in zip(*map(table.get, ["channels", "step", "weight"]), strict=True):
        for channel in channels:
            expected[channel] += weight / len(channels) * spread[step]
    display = LawsDisplay.from_estimator(model, sampling_rate=1000)
    assert_allclose(display.weights, expected, atol=1e-7)

    by_scale, by_family, both, by_channel = display.axes_
    assert_allclose(both.images[0].get_array(), 100 * expected, atol=1e-5)
    assert_allclose(
        [bar.get_height() for bar in by_scale.patches], 100 * expected.sum(0), atol=1e-5
    )
    assert_allclose([bar.get_width() for bar in by_channel.patches], 100 * expected.sum(1))
    assert [bar.get_width() for bar in by_family.patches] == pytest.approx([100])
    assert [tick.get_text() for tick in both.get_xticklabels()] == ["2", "4", "8", "16", "32", "64"]
    assert both.get_xlabel() == "Time scale (ms)"


@shapes
def test_the_heaviest_laws_are_drawn_on_request(n_channels, n_classes):
    X, y, names = data(n_channels, n_classes)
    model = alt().fit(X, y)
    display = LawsDisplay.from_estimator(model, n_laws=2, channel_names=names, sampling_rate=100)
    assert len(display.axes_) == 4 + 2 * 2
    assert display.laws[0]["weight"] == model.law_table()["weight"].max()
    hertz, gains = display.axes_[5].lines[0].get_data()
    assert_allclose(
        gains, np.abs(freqz(display.laws[0]["kernel"], worN=hertz, fs=100)[1]), atol=1e-5
    )
    assert display.axes_[2].images[0].get_array().sum() == pytest.approx(100)
    assert f">{names[display.weights.sum(axis=1).argmax()]}<" in svg(display)


def test_one_channel_among_a_thousand_can_be_seen():
    y = np.arange(40) % 2
    X = np.roll(planted(11, 4 * y, n_channels=1000, length=70), 616, axis=1)
    model = alt(max_laws=256).fit(X, y)
    panel = LawsDisplay.from_estimator(model, max_channels=3).axes_[2]
    names = [tick.get_text() for tick in panel.get_yticklabels()]
    assert names[3:] == ["997 others"]
    assert names[panel.images[0].get_array().sum(axis=1).argmax()] == "channel 617"

    for panel in [
        EvidenceDisplay.from_estimator(model, X[1]).axes_[-1],
        FrequencyDisplay.from_estimator(model, X[1:2]).axes_[1],
    ]:
        panel.figure.canvas.draw()
        pixels = np.asarray(panel.figure.canvas.buffer_rgba())[::-1].astype(int)
        row = pixels[round(panel.transData.transform((0, 617))[1])]
        inside = row[int(panel.bbox.x0) : int(panel.bbox.x1)]
        assert (inside[:, 0] - inside[:, 2]).max() > 50  # red


def test_a_table_of_readings_is_told_to_transpose():
    X, y, _ = data(3, 2)
    model, table = alt(max_laws=64).fit(X, y), pd.DataFrame(X[0].T)
    with pytest.raises(ValueError, match=r"pass np\.asarray\(series\)\.T\.$"):
        EvidenceDisplay.from_estimator(model, table)
    assert_allclose(EvidenceDisplay.from_estimator(model, np.asarray(table).T).series, X[0])


@pytest.mark.parametrize(("n_bins", "scale"), [(64, "linear"), (1024, "symlog")])
def test_frequency_display_draws_the_evidence_where_it_lies(n_bins, scale):
    frequencies, (low, high) = np.fft.rfftfreq(2 * n_bins), np.zeros((2, 1, n_bins + 1))
    low[0, 5], high[0, n_bins // 2] = 3, -2
    weights = {"laws": 0.1, "shape": 0.0, "spectrum": 0.9}
    display = FrequencyDisplay(frequencies, {"laws": low, "spectrum": high}, weights).plot()
    curves, by_channel, totals = display.axes_
    assert [bar.get_width() for bar in totals.patches] == [3, 0, -2]
    assert curves.get_xscale() == by_channel.get_xscale() == scale
    display.figure_.canvas.draw()
    pixels = np.asarray(display.figure_.canvas.buffer_rgba())[::-1].astype(int)
    for frequency, sign in (frequencies[5], 1), (0.25, -1):
        x, y = by_channel.transData.transform((frequency, 0)).astype(int)
        assert x - by_channel.bbox.x0 > 0.05 * by_channel.bbox.width
        assert sign * (pixels[y, x, 0] - pixels[y, x, 2]) > 50  # red or blue


def test_displays_of_a_regressor():
    strength = np.linspace(0, 3, 80)
    X = planted(11, strength, length=100)
    model = ALTRegressor(max_laws=256, random_state=0).fit(X, np.c_[strength, -10 * strength])
    assert LawsDisplay.from_estimator(model, n_laws=1).weights[1].sum() > 0.7
    weak, strong = (EvidenceDisplay.from_estimator(model, x, target=1) for x in X[[0, -1]])
    assert [weak.prediction, strong.prediction] == pytest.approx(model.predict(X[[0, -1]])[:, 1])
    change = strong.prediction - weak.prediction
    assert strong.evidence.sum() - weak.evidence.sum() == pytest.approx(change, abs=1e-2)
    assert f"prediction of column 1 by {strong.evidence.sum():+.3g}," in svg(strong)
    by_frequency = FrequencyDisplay.from_estimator(model, X[-1:], target=1)
    total = np.sum(list(by_frequency.evidence.values()), axis=(0, 1))
    assert total.sum() == pytest.approx(strong.evidence.sum(), abs=1e-2)
    assert by_frequency.frequencies[total.argmin()] == pytest.approx(1 / 11, abs=0.01)
    with pytest.raises(ValueError, match="a regressor has no classes"):
        EvidenceDisplay.from_estimator(model, X[0], target=0, versus=1)
    with pytest.raises(ValueError, match="the column of y to explain"):
        EvidenceDisplay.from_estimator(model, X[0])


@pytest.mark.parametrize("name", ["alt", "prism"])
def test_displays_of_models_saved_in_format_1(name):
    saved = joblib.load(Path(__file__).parent / f"saved/{name}-format1.joblib")
    model, X = saved["model"], saved["X"][:2]
    high, low, _ = np.log(saved["results"]["predict_proba"][:2]).T
    first, second = (
        EvidenceDisplay.from_estimator(model, x, target="high", versus="low").evidence.sum()
        for x in X
    )
    assert second - first == pytest.approx(np.diff(high - low)[0], abs=1e-3)
    if name == "alt":
        assert LawsDisplay.from_estimator(model).by_family["laws"].sum() == pytest.approx(1)


@pytest.mark.parametrize("length", [1, 2, 5])
def test_the_shortest_series_have_a_time_scale(length):
    X, y, _ = data(1, 2)
    display = LawsDisplay.from_estimator(alt(max_laws=64).fit(X[..., :length], y))
    assert display.scales.tolist() == [2, 4, 8][: 2 + (length > 4)]
    assert display.weights.sum() == pytest.approx(1)


def test_models_without_weights_are_refused():
    X, y, _ = data(1, 2)
    with pytest.raises(ValueError, match="output='votes'"):
        LawsDisplay.from_estimator(alt(output="raw", max_laws=64).fit(X, y))
    with pytest.raises(ValueError, match="LawsDisplay needs statistics='auto'"):
        LawsDisplay.from_estimator(paper_alt().fit(X[:10], y[:10]))


@shapes
def test_filters(n_channels, n_classes):
    X, y, names = data(n_channels, n_classes)
    model, last = prism(max_epochs=1).fit(X, y), n_channels - 1
    display = FiltersDisplay.from_estimator(
        model, channel=last, channel_names=names, sampling_rate=50
    )
    hertz = display.axes_[1].lines[0].get_xdata()
    gains = np.array([np.abs(freqz(taps, worN=hertz, fs=50)[1]) for taps in model.filters_[last]])
    assert_allclose(display.axes_[1].lines[0].get_ydata(), gains[0], atol=1e-5)
    gains /= np.linalg.norm(gains, axis=1, keepdims=True)
    assert display.diversity == pytest.approx((1 - gains @ gains.T).sum() / 30, abs=1e-5)
    assert f"Filters of {names[last]}<" in svg(display)


def test_training_curves_in_given_axes():
    model = prism(validation_fraction=0.2).fit(*data(1, 2)[:2])
    figure, (_, right) = plt.subplots(1, 2)
    display = TrainingCurveDisplay.from_estimator(model, ax=right)
    assert (display.figure_, display.ax_) == (figure, right)
    drawn = display.axes_[0].lines[1].get_ydata()
    assert_array_equal(drawn, [epoch["valid_loss"] for epoch in model.history_])
    with pytest.raises(ValueError, match="needs a fitted ALTTransformer"):
        LawsDisplay.from_estimator(model)


def test_two_training_curves_share_the_axes():
    X, y, names = data(1, 2)
    first, second = (prism(max_epochs=n).fit(X, y) for n in (2, 3))
    ax = TrainingCurveDisplay.from_estimator(first, name="short").ax_
    display = TrainingCurveDisplay.from_estimator(second, name=names[0], ax=ax)
    assert ax.figure.axes == display.axes_ == [ax]
    assert ax.axison
    assert [len(line.get_ydata()) for line in ax.lines] == [2, 3]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert f">training ({names[0]})<" in svg(display)


PLACES = {
    "subplot": lambda figure: figure.subplots(1, 2, sharex=True)[1],
    "subfigure": lambda figure: figure.subfigures(1, 2)[1].subplots(),
    "add_axes": lambda figure: figure.add_axes((0.55, 0.1, 0.4, 0.8)),
    "inset_axes": lambda figure: figure.subplots().inset_axes((0.55, 0.1, 0.4, 0.8)),
}


@pytest.mark.parametrize("place", PLACES)
def test_displays_use_any_axes_and_stay_in_their_place(place):
    X, y, _ = data(2, 2)
    laws, network = alt(max_laws=64).fit(X, y), prism(max_epochs=1).fit(X, y)
    for draw in [
        lambda ax: EvidenceDisplay.from_estimator(laws, X[0], ax=ax),
        lambda ax: LawsDisplay.from_estimator(laws, n_laws=2, ax=ax),
        lambda ax: FiltersDisplay.from_estimator(network, ax=ax),
        lambda ax: TrainingCurveDisplay.from_estimator(network, ax=ax),
    ]:
        figure = plt.figure(figsize=(16, 6))
        ax = PLACES[place](figure)
        figure.draw_without_rendering()
        given = ax.get_window_extent().frozen().padded(1)
        display = draw(ax)
        figure.draw_without_rendering()
        assert display.ax_ is display.axes_[0] is ax
        assert ax.axison
        assert ax.has_data()
        boxes = [panel.get_window_extent() for panel in display.axes_]
        assert all(given.contains(*box.min) and given.contains(*box.max) for box in boxes)
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_the_error_for_a_pipeline_gives_code_that_works():
    X, y, _ = data(1, 2)
    plain = Pipeline([("alt", alt(max_laws=64)), ("svm", SVC())])
    union = FeatureUnion([("laws", alt(max_laws=64))])
    nested = Pipeline([("abs", FunctionTransformer(np.abs)), ("all", union), ("svm", SVC())])
    for model in (plain, GridSearchCV(plain, {}, cv=2), nested):
        with pytest.raises(ValueError, match="needs a fitted ALTTransformer") as refusal:
            LawsDisplay.from_estimator(model.fit(X, y))
        code = re.search(r"Pass (\S+),", str(refusal.value))[1]
        assert LawsDisplay.from_estimator(eval(code, {"model": model})).laws
        assert ("output of model[:1]" in str(refusal.value)) == (model is nested)
    with pytest.raises(ValueError, match="holds no PRISMClassifier"):
        TrainingCurveDisplay.from_estimator(plain)
