"""Can a trained PRISM adapt to a new subject from a few labelled series?"""

import numpy as np

from tsfeat import PRISMClassifier
from tsfeat.datasets import make_series

X, y = make_series(n_series=300, n_channels=2, random_state=0)
model = PRISMClassifier(max_epochs=20, random_state=0).fit(X, y)

# The new subject's sensor picks up a hum.
X_new, y_new = make_series(n_series=180, n_channels=2, random_state=1)
X_new += 0.8 * np.sin(2 * np.pi * np.arange(128) / 12)
X_few, y_few, X_test, y_test = X_new[:6], y_new[:6], X_new[6:], y_new[6:]
print(f"before: {model.score(X_test, y_test):.3f}")

adapted = model.adapt(X_few, y_few)
print(f"accuracy: {adapted.score(X_test, y_test):.3f} after two series of each class")

# If the subject shows only two of the three activities, the third is not forgotten.
partly = model.adapt(X_few[y_few < 2], y_few[y_few < 2])
third = X_test[y_test == 2], y_test[y_test == 2]
print(f"the class not shown: {model.score(*third):.3f} before, {partly.score(*third):.3f} after")
