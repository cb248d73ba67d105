"""ALT: the estimators, and what the default method and the paper's method share."""
