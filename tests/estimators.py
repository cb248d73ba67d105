"""Both estimators, small enough to fit many times."""

import pytest

from tsfeat import ALTTransformer, PRISMClassifier

SMALL_PRISM = {"kernel_sizes": (5, 15), "n_filters": 3, "embed_dim": 16}


def alt(**parameters):
    return ALTTransformer(**{"random_state": 0} | parameters)


def paper_alt(**parameters):
    return alt(**{"statistics": ["mean-mean", "p5-mean"]} | parameters)


def prism(**parameters):
    quick = {"max_epochs": 15, "batch_size": 16, "learning_rate": 0.03, "random_state": 0}
    return PRISMClassifier(**SMALL_PRISM | quick | parameters)


both = pytest.mark.parametrize("make", [alt, prism])
all_three = pytest.mark.parametrize("make", [alt, paper_alt, prism])
