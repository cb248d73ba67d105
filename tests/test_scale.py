"""More data than memory, extreme shapes, and a dask cluster."""

import tracemalloc

import dask.array
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from estimators import all_three, alt, both, paper_alt
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from tsfeat.datasets import make_series


def peak_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@both
def test_a_memory_map_is_never_copied_whole(make, tmp_path):
    X, y = make_series(30, 1, 2048, random_state=0)
    np.save(tmp_path / "X.npy", np.tile(X, (400, 1, 1)))  # 197 MB
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), np.tile(y, 400)
    model = make(max_laws=64) if make is alt else make(max_epochs=1, batch_size=64, patch_size=32)
    model.fit(X[:30], y[:30]).predict(X[:30])  # compiling and importing take memory too
    assert peak_megabytes(lambda: model.fit(X, y).predict(X)) < 90


def test_transform_memory_does_not_grow_with_the_series():
    X, y = make_series(30, 1, 8, random_state=0)
    model, many = alt(max_laws=8).fit(X, y), np.broadcast_to(X[:1], (2_000_000, 1, 8))
    assert peak_megabytes(lambda: model.transform(many)) - 2 * 3 * 8 < 40


@all_three
def test_one_series_of_a_million_points_beside_short_ones(make):
    X, y = make_series(60, n_timepoints=100, noise=0.3, random_state=0)
    long = make_series(2, n_timepoints=1_000_000, noise=0.3, random_state=0)[0][1]
    model = make().fit(X, y)
    assert peak_megabytes(lambda: assert_array_equal(model.predict([long, *X]), [1, *y])) < 300


@both
def test_500_classes(make):
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 500
    X = rng.normal(size=(500, 4, 16))[y] + rng.normal(0, 0.1, (2000, 4, 16))
    model = make() if make is alt else make(batch_size=64, max_epochs=10)
    assert model.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.9


@both
def test_1000_channels(make):
    X, y = make_series(36, 1000, 65, noise=0.3, random_state=0)
    model = make() if make is alt else make(max_epochs=20, learning_rate=0.003)
    assert model.fit(X[:24], y[:24]).score(X[24:], y[24:]) > 0.9


def two_workers(memory_limit):
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    return LocalCluster(n_workers=2, memory_limit=memory_limit, **local)


@pytest.fixture(scope="module")
def client():
    with two_workers(None) as cluster, Client(cluster) as client:
        yield client


def on_the_cluster(call):
    with get_task_stream() as stream, joblib.parallel_config(backend="dask"):
        result = call()
    assert len({task["worker"] for task in stream.data}) == 2
    return result


@pytest.mark.parametrize("make", [alt, paper_alt])
def test_chunks_spread_over_dask_workers(client, make):
    X, y = make_series(3000, n_timepoints=48, random_state=0)

    def job():
        return make().fit(X[:600], y[:600]).transform(X)

    assert_array_equal(on_the_cluster(job), job())


@both
def test_grid_searches_spread_over_dask_workers(client, make):
    X, y = make_series(60, n_timepoints=48, noise=1.5, random_state=0)
    search = GridSearchCV(
        make(), {"random_state": [0, 1]}, cv=3, scoring="neg_log_loss", refit=False
    )

    def job():
        return search.fit(X, y).cv_results_["mean_test_score"]

    assert_allclose(on_the_cluster(job), job(), rtol=1e-6)


def test_an_array_larger_than_a_worker_is_predicted_block_by_block():
    def block(seed):
        return np.tile(make_series(30, n_timepoints=2000, random_state=seed)[0], (20, 1, 1))

    model = alt(max_laws=256).fit(block(0)[:30], np.arange(30) % 3)
    parts = [
        dask.array.from_delayed(dask.delayed(block)(i), (600, 1, 2000), float) for i in range(90)
    ]
    X = dask.array.concatenate(parts)
    assert X.nbytes > 800e6
    labels = X.map_blocks(model.predict, drop_axis=(1, 2), meta=model.classes_)
    with two_workers("800MB") as cluster, Client(cluster) as client:
        found = client.compute(labels).result(timeout=120)
    assert_array_equal(found, np.arange(len(X)) % 3)
