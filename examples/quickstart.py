"""Can I classify series with an untuned pipeline?"""

from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from tsfeat import ALTTransformer
from tsfeat.datasets import make_series

X, y = make_series(n_series=300, noise=1.0, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = Pipeline([("alt", ALTTransformer(random_state=0)), ("svm", SVC())])
print(f"accuracy: {model.fit(X_train, y_train).score(X_test, y_test):.3f}")
