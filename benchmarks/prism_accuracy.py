"""PRISM's test accuracy. No epoch is chosen by test score.

python benchmarks/prism_accuracy.py DATA/large --sets UCIHAR WISDM --settings default mlp
python benchmarks/prism_accuracy.py DATA/univariate --seeds 0 --settings "{'max_epochs': 50}"
"""

import argparse
import ast

import numpy as np
from common import find_sets, header, load, row

from tsfeat import PRISMClassifier

SETTINGS = {
    "default": {},
    "mlp": {"head": "mlp"},
    "transformer": {"head": "transformer"},
    "transformer-unpooled": {"head": "transformer-unpooled"},
    "best": {"patch_size": 4, "n_filters": 12},
    "mixed": {"mix_channels": True},
    "asymmetric": {"symmetric": False},
    "small": {"kernel_sizes": (7, 15, 25), "embed_dim": 26},
    "paper": {
        "standardize": False,
        "random_shift": False,
        "batch_norm": True,
        "pool_channels": True,
        "max_epochs": 100,
        "batch_size": 16,
        "learning_rate": 1e-3,
        "lr_schedule": "constant",
        "validation_fraction": 0.2,
    },
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="folders of .npz data sets")
    parser.add_argument("--sets", nargs="+", help="names to keep; all by default")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument(
        "--settings", nargs="+", default=["default"], help=f"{list(SETTINGS)}, or dict literals"
    )
    parser.add_argument("--all-tokens", action="store_true", help="train with max_tokens=None")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    paths = [path for path in find_sets(*args.folders) if not args.sets or path.stem in args.sets]
    if not paths:
        parser.error(f"none of {args.sets} is in those folders")

    header("setting", "set", "parameters", "accuracy", "by seed")
    for setting in args.settings:
        params = SETTINGS[setting] if setting in SETTINGS else ast.literal_eval(setting)
        if args.all_tokens:
            params = {**params, "max_tokens": None}
        means = []
        for path in paths:
            X_train, y_train, X_test, y_test = load(path)
            scores = []
            for seed in args.seeds:
                model = PRISMClassifier(**params, device=args.device, random_state=seed)
                scores.append(model.fit(X_train, y_train).score(X_test, y_test))
            means.append(np.mean(scores))
            by_seed = " ".join(f"{score:.4f}" for score in scores)
            row(setting, path.stem, model.n_parameters_, means[-1], by_seed)
        if len(paths) > 2:
            row(setting, f"mean of {len(paths)}", "", np.mean(means), "")


if __name__ == "__main__":
    main()
