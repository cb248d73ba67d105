import io
import re
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pytest
from estimators import alt, both, prism
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import freqz
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from tsfeat.datasets import make_series
from tsfeat.plot import EvidenceDisplay, FiltersDisplay, LawsDisplay, TrainingCurveDisplay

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


@shapes
def test_laws(n_channels, n_classes):
    X, y, names = data(n_channels, n_classes)
    model = alt().fit(X, y)
    display = LawsDisplay.from_estimator(model, channel_names=names, sampling_rate=100)
    assert display.laws[0]["weight"] == model.law_table()["weight"].max()
    assert display.weights.sum() == pytest.approx(1)
    hertz, gains = display.axes_[1].lines[0].get_data()
    assert_allclose(
        gains, np.abs(freqz(display.laws[0]["kernel"], worN=hertz, fs=100)[1]), atol=1e-5
    )
    assert f">{names[0]}<" in svg(display)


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
