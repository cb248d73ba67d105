"""What every estimator shares. It imports nothing from the rest of the package."""
