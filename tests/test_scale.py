"""More data than memory, extreme shapes, and a dask cluster."""

import tracemalloc

import dask.array
import joblib
import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster, get_task_stream
from estimators import all_three, alt, both, paper_alt, prism
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from tsfeat import PRISMClassifier
from tsfeat._core import checks
from tsfeat.datasets import make_series


def peak_megabytes(call):
    """The most that numpy holds at once during the call, plus the most that torch does.

    tracemalloc does not see torch, whose own profiler reports each allocation and release.
    It misses a release in another thread, so torch is held to one.
    """
    with (
        threadpool_limits(1, "openmp"),
        torch.autograd.profiler.profile(profile_memory=True) as profile,
    ):
        tracemalloc.start()
        try:
            call()
            in_numpy = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    in_torch = np.cumsum([event.nbytes() for event in events]).max(initial=0)
    return (in_numpy + in_torch) / 1e6


def test_the_measure_sees_numpy_and_torch():
    def twice(allocate):
        return lambda: [len(allocate(10**8)) for _ in range(2)]

    assert 100 <= peak_megabytes(twice(lambda n: np.empty(n, np.uint8))) < 101
    assert 100 <= peak_megabytes(twice(lambda n: torch.empty(n, dtype=torch.uint8))) < 101


@both
def test_a_memory_map_is_never_copied_whole(make, tmp_path):
    X, y = make_series(30, 1, 2048, random_state=0)
    np.save(tmp_path / "X.npy", np.tile(X, (400, 1, 1)))  # 197 MB
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), np.tile(y, 400)
    if make is alt:  # with fewer features than time points, which the spectrum would not have
        model = make(max_laws=128, families=["laws", "shape", "envelope"])
    else:
        model = make(max_epochs=1, batch_size=64, patch_size=32)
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


@pytest.mark.parametrize("batch_norm", [False, True])
def test_prism_trains_on_a_million_points_among_short_series(batch_norm):
    X, y = make_series(149, n_timepoints=100, random_state=0)
    long = make_series(1, n_timepoints=1_000_000, random_state=0)[0][0]
    model = PRISMClassifier(max_epochs=1, batch_norm=batch_norm)
    model.fit(X, y)  # compiling and importing take memory too
    assert peak_megabytes(lambda: model.fit([long, *X], [0, *y])) < 400


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": "500000000"}),
        ("0::/job/step", {"job/memory.max": "500000000", "job/step/memory.max": "max"}),
        ("4:memory:/docker/7f\n3:cpu:/\n0::/", {"memory/memory.limit_in_bytes": "500000000"}),
    ],
    ids=["version 2", "set on a parent", "version 1"],
)
def test_the_memory_check_sees_a_containers_limit(groups, limits, tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "_ROOT", tmp_path)
    checks.check_memory(6e8, "This", "Lower it.")  # there is no limit yet
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    checks.check_memory(4e8, "This", "Lower it.")
    with pytest.raises(ValueError, match=r"container or job is limited to 0\.5 GB.*Lower"):
        prism(embed_dim=3_000_000).fit(*make_series(6, random_state=0))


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
