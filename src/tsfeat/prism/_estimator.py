"""`PRISMClassifier`. Saved models name this module, so it must not move."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin

from tsfeat._core.checks import check_device, check_memory, device_or_cpu, make_rng
from tsfeat._core.evidence import Contrast, in_shape_of
from tsfeat._core.input import check_input_features, check_series
from tsfeat._core.labels import encode_groups, encode_known_labels, encode_labels
from tsfeat._core.scaling import channel_scaling
from tsfeat._core.series import LIMIT, Reader, Series
from tsfeat._core.state import fitting, restore_state, saved_state
from tsfeat._core.weights import check_sample_weight
from tsfeat.prism._memory import check_training_memory, series_bytes
from tsfeat.prism._records import Architecture, Model, Recipe, Trained
from tsfeat.prism._selection import make_training_set
from tsfeat.prism._settings import adapting, check_parameters, read_architecture, read_recipe

# Unscaled values stop here, so that their squares fit in float32.
_RAW_LIMIT = 1e15


class PRISMClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Classify series with a small network built on symmetric multi-resolution filters.

    Each channel passes through its own bank of learned linear-phase filters, is cut into patches
    and embedded, and is averaged over time; a head classifies the result (PRISM, 2025). The
    defaults train faster than the paper's protocol, which the docs give as a set of parameters.
    It suits thousands of series; with fewer, prefer `ALTTransformer`.

    `transform` returns the pooled embedding. It was learned from the training labels, so it
    separates the training series better than new ones.

    Parameters
    ----------
    kernel_sizes : sequence of odd int
        Filter lengths, in time points.
    n_filters : int
        Filters of each length, per channel.
    patch_size : int
        Time points per token. Patches overlap by half.
    embed_dim : int
        Width of each channel's embedding.
    head : {"linear", "mlp", "transformer", "transformer-unpooled"}
        "transformer" reads the mean over channels, and "transformer-unpooled" a token for each.
    symmetric : bool
        Mirror each filter about its centre. `False` is the paper's ablation.
    mix_channels : bool
        Learn a mix of the channels for each filter, to see how they relate. Not in the paper.
    standardize : bool
        Scale each channel by its training mean and deviation. With one channel, a new network also
        starts from band-pass filters and trains on whitened patches. None of this is in the paper.
    dropout : float
        Share of each token's values, and of the head's hidden units, dropped in training.
    batch_norm : bool
        Apply BatchNorm before the ReLU, as in the paper's figure.
    pool_channels : bool
        Give the head the mean over channels, as the paper does, instead of all of them.
    max_epochs : int or "auto"
        "auto" is 30 epochs, but at least 1,000 steps.
    batch_size : int
        The most series in one step.
    learning_rate : float
        AdamW's peak learning rate. Transformer heads get a tenth, but are not slowed below 1e-3.
    lr_schedule : {"cosine", "constant"}
        "cosine" warms up over a tenth of the steps, then decays to zero.
    weight_decay : float
        AdamW's weight decay.
    label_smoothing : float
        Share of each target spread evenly over the classes.
    validation_fraction : float or None
        Hold out about this share, stratified and in whole `groups`, and keep the epoch of least
        loss on it.
    class_weight : dict, "balanced" or None
        Weight of each class's series in the loss.
    callbacks : list of skorch callbacks or None
        Each fit runs copies of them. They see each label as its index in `classes_`, and may
        end training early by raising `KeyboardInterrupt`.
    warm_start : bool
        Let `fit` start from the fitted weights, with the same scaling and `classes_`. The
        optimiser and its schedule start afresh. If the data lacks some classes, only the head is
        trained, in a way that keeps them.
    device : str
        `"cpu"`, `"cuda"` or `"cuda:<index>"`. A fitted model uses the CPU if that GPU cannot be
        used.
    random_state : int, numpy generator or None
        Seeds the weights, the split, the batches and dropout.
    verbose : int
        1 shows a progress bar.
    random_shift : bool
        Start each training batch up to half a patch late, so that the network cannot rely on
        where patches fall. Series shorter than eight patches are spared. Not in the paper.
    max_tokens : int, "auto" or None
        The most tokens of a series that a training step reads, evenly spaced from a random start;
        `None` reads all, as the paper does. "auto" shares 4,096 among the batch's series and
        channels, with at least 12 each, but reads all if `random_shift` is off. Validation and
        prediction always read all.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    filters_ : ndarray of shape (n_channels, len(kernel_sizes) * n_filters, max(kernel_sizes))
        The taps, in the order of `kernel_sizes`; shorter filters are centred between zeros.
    history_ : list of dict
        Per finished epoch: "epoch", "train_loss", "valid_loss" if any, and what callbacks record.
    mean_embedding_ : ndarray of shape (n_channels, embed_dim)
        Over a sample of the training series. `explain` measures from it.
    n_parameters_ : int
        Trainable weights in the network.
    weights_ : dict of ndarray
        The network's state. Replace the arrays rather than editing them in place.
    architecture_ : dict
        The sizes and options that `weights_` belong to.
    center_, scale_ : ndarray of shape (n_channels,)
        The network reads `(x - center_) / scale_`.
    limit_ : float
        Where that is clipped, on both sides.
    n_channels_in_, n_timepoints_in_ : int
        Channels, and the longest length, in the first fit.

    Examples
    --------
    >>> from tsfeat.datasets import make_series
    >>> X, y = make_series(n_series=120, n_channels=2, random_state=0)
    >>> model = PRISMClassifier(max_epochs=20, random_state=0).fit(X[:90], y[:90])
    >>> model.score(X[90:], y[90:]) > 0.9
    True
    >>> model.transform(X).shape, model.filters_.shape
    ((120, 256), (2, 24, 71))
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    classes_: np.ndarray

    def __init__(
        self,
        kernel_sizes: Sequence[int] = (11, 21, 51, 71),
        n_filters: int = 6,
        patch_size: int = 8,
        embed_dim: int = 128,
        head: str = "linear",
        symmetric: bool = True,
        mix_channels: bool = False,
        standardize: bool = True,
        dropout: float = 0.1,
        batch_norm: bool = False,
        pool_channels: bool = False,
        max_epochs: int | str = "auto",
        batch_size: int = 64,
        learning_rate: float = 1e-2,
        lr_schedule: str = "cosine",
        weight_decay: float = 1e-4,
        label_smoothing: float = 0.1,
        validation_fraction: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        callbacks: list[Any] | None = None,
        warm_start: bool = False,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = 0,
        random_shift: bool = True,
        max_tokens: int | str | None = "auto",
    ) -> None:
        self.kernel_sizes = kernel_sizes
        self.n_filters = n_filters
        self.patch_size = patch_size
        self.embed_dim = embed_dim
        self.head = head
        self.symmetric = symmetric
        self.mix_channels = mix_channels
        self.standardize = standardize
        self.dropout = dropout
        self.batch_norm = batch_norm
        self.pool_channels = pool_channels
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.lr_schedule = lr_schedule
        self.weight_decay = weight_decay
        self.label_smoothing = label_smoothing
        self.validation_fraction = validation_fraction
        self.class_weight = class_weight
        self.callbacks = callbacks
        self.warm_start = warm_start
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
        self.random_shift = random_shift
        self.max_tokens = max_tokens

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Train the network. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like or list of arrays
            (n_series, n_timepoints), (n_series, n_channels, n_timepoints), or series of any
            lengths. Trailing NaN is padding; other NaN is interpolated.
        y : array-like of shape (n_series,)
            Class labels.
        groups : array-like of shape (n_series,), optional
            Series that `validation_fraction` must keep together, such as one subject's.
        sample_weight : array-like of shape (n_series,), optional
            Each series' weight in the loss. Only their ratios matter, and a series of weight zero
            is left out altogether.

        Returns
        -------
        self
        """
        check_parameters(self)
        check_device(self.device)
        recipe = read_recipe(self)
        resume = bool(self.warm_start) and hasattr(self, "weights_")
        with fitting(self, keep=resume):
            series = check_series(self, X, reset=not resume)
            if resume:
                self._check_same_architecture()
                codes = encode_known_labels(y, len(series), self.classes_)
            else:
                self.classes_, codes = encode_labels(y, len(series))
            self._train(series, codes, recipe, groups, sample_weight, resume=resume)
        return self

    def adapt(self, X: Any, y: Any) -> Self:
        """Return a new classifier for one subject, from a few of their labelled series.

        This is a short, gentle `warm_start` on a copy, and needs none of the training data. Classes
        that `y` lacks are kept. The estimator itself is not changed.

        Parameters
        ----------
        X : table, 3-D array or list of arrays
        y : array-like of shape (n_series,)
            Labels from `classes_`.
        """
        series = check_series(self, X, reset=False)
        codes = encode_known_labels(y, len(series), self.classes_)
        check_parameters(self)
        recipe = adapting(read_recipe(self))._replace(device=device_or_cpu(self.device))
        adapted = copy.deepcopy(self)
        adapted._train(series, codes, recipe, groups=None, sample_weight=None, resume=True)
        return adapted

    def _train(
        self,
        series: Series,
        codes: np.ndarray,
        recipe: Recipe,
        groups: Any,
        sample_weight: Any,
        *,
        resume: bool,
    ) -> None:
        rng = make_rng(self.random_state)
        data = make_training_set(
            series,
            self.classes_,
            codes,
            encode_groups(groups, len(series)),
            check_sample_weight(sample_weight, len(series)),
            self.class_weight,
            recipe.validation_fraction,
            rng,
        )
        start = self._model() if resume else None
        if start is None:
            shape = read_architecture(self, series.n_channels, len(self.classes_))
            reader = _fit_reader(data.series, self.standardize)
        else:
            shape, reader = start.architecture, start.reader
        check_training_memory(shape, data, recipe)

        from tsfeat.prism._training import train  # loads torch

        self._store(train(shape, reader, data, recipe, rng, start))

    def _store(self, trained: Trained) -> None:
        shape, reader, self.weights_, self.mean_embedding_ = trained.model
        self.architecture_ = shape._asdict()
        self.center_, self.scale_, self.limit_ = reader.center, reader.scale, reader.limit
        self.filters_, self.n_parameters_ = trained.filters, trained.n_parameters
        epochs: list[dict[str, Any]] = [*getattr(self, "history_", []), *trained.history]
        self.history_ = [{**record, "epoch": i} for i, record in enumerate(epochs, 1)]

    def _model(self) -> Model:
        reader = Reader(self.center_, self.scale_, self.limit_)
        shape = Architecture(**self.architecture_)
        return Model(shape, reader, self.weights_, self.mean_embedding_)

    def _check_same_architecture(self) -> None:
        asked = read_architecture(self, self.n_channels_in_, len(self.classes_))._asdict()
        changed = {name: old for name, old in self.architecture_.items() if asked[name] != old}
        if changed:
            raise ValueError(
                f"warm_start=True continues a network that was built with {changed}. Set those "
                "parameters back, or use warm_start=False to train a new one."
            )

    def _infer(self, X: Any, *, embed: bool = False) -> np.ndarray:
        series, model = check_series(self, X, reset=False), self._model()
        shape = model.architecture
        width = shape.n_channels * shape.embed_dim if embed else shape.n_classes
        output_bytes = len(series) * width * (4 if embed else 8)
        device = device_or_cpu(self.device)
        working_bytes = series_bytes(shape, int(series.lengths.max()), fused=device == "cpu")
        what = f"Computing {width} values for each of {len(series)} series"
        cure = "Pass fewer or shorter series at a time, or fit with a lower embed_dim."
        if device == "cpu":
            check_memory(working_bytes + output_bytes, what, cure)
        else:
            check_memory(output_bytes, what, cure)
            check_memory(working_bytes, what, "Pass shorter series, or use device='cpu'.", device)
        from tsfeat.prism._inference import cached_predictor

        return cached_predictor(self, model, device).run(series, embed=embed)

    def transform(self, X: Any) -> np.ndarray:
        """Return the pooled embedding, (n_series, n_channels * embed_dim), in float32."""
        return self._infer(X, embed=True)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the logits, (n_series, n_classes); for two classes, the second's log-odds."""
        scores = self._infer(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the softmax of the logits, (n_series, n_classes)."""
        return softmax(self._infer(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return each series' most likely class."""
        best = self._infer(X).argmax(axis=1)
        return self.classes_[best]

    def explain(
        self, X: Any, target: Any = None, *, versus: Any = None
    ) -> np.ndarray | list[np.ndarray]:
        """Return the evidence for a class at each channel and time point, in the shape of `X`.

        A series' evidence adds up to how far the class's logit stands above the mean logit, less
        the same for `mean_embedding_`: exactly for the linear head, closely for the others.

        Parameters
        ----------
        X : table, 3-D array or list of arrays
        target : label or array-like of labels, optional
            The class to explain, for all series or for each; by default, the predicted one.
        versus : label or array-like of labels, optional
            Ask "why `target` rather than this class?". Its logit takes the place of the mean
            logit, and `target` is by default the most probable of the other classes.
        """
        series = check_series(self, X, reset=False)
        contrast = Contrast.of_classes(self.classes_, target, versus, len(series))
        model, longest = self._model(), int(series.lengths.max())
        needed = series_bytes(model.architecture, longest, fused=False)
        check_memory(needed, f"Explaining {longest:,} time points", "Explain shorter pieces.")
        from tsfeat.prism._evidence import trace_logits

        return in_shape_of(X, series, trace_logits(model, series, contrast))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`: `prism_c<channel>_<dimension>`."""
        check_input_features(self, input_features)
        channels, dims = range(self.n_channels_in_), range(self.architecture_["embed_dim"])
        return np.array([f"prism_c{c}_{d}" for c in channels for d in dims], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return saved_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_state(self, state, migrate=_with_max_tokens)


def _with_max_tokens(state: dict[str, Any]) -> dict[str, Any]:
    return {"max_tokens": None, **state}  # a model that was saved without it read every token


def _fit_reader(series: Series, standardize: bool) -> Reader:
    if standardize:
        return Reader(*channel_scaling(series), LIMIT)
    return Reader(np.zeros(series.n_channels), np.ones(series.n_channels), _RAW_LIMIT)
