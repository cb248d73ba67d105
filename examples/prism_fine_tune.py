"""Can a trained PRISM adapt to a new subject from a few labelled series?"""

from tsfeat import PRISMClassifier
from tsfeat.datasets import make_series

X, y = make_series(n_series=300, n_channels=2, random_state=0)
model = PRISMClassifier(max_epochs=20, warm_start=True, random_state=0).fit(X, y)

# The new subject moves twice as fast, and does only two of the three activities.
X_new, y_new = make_series(n_series=180, n_channels=2, n_timepoints=256, random_state=1)
X_new, y_new = X_new[y_new < 2, :, ::2], y_new[y_new < 2]
print(f"before: {model.score(X_new[20:], y_new[20:]):.3f}")

model.set_params(max_epochs=50, learning_rate=3e-3).fit(X_new[:20], y_new[:20])
print(f"accuracy: {model.score(X_new[20:], y_new[20:]):.3f} after 20 series")
