"""The checks that `parametrize_with_checks` leaves out."""

from sklearn.utils import estimator_checks

EXTRA_CHECKS = [
    estimator_checks.check_dataframe_column_names_consistency,
    estimator_checks.check_get_feature_names_out_error,
    estimator_checks.check_transformer_get_feature_names_out,
    estimator_checks.check_transformer_get_feature_names_out_pandas,
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_global_output_transform_pandas,
    estimator_checks.check_set_output_transform_polars,
    estimator_checks.check_global_set_output_transform_polars,
]


def weights_are_not_repeats(_):
    """The one check that a randomised estimator fails, as scikit-learn's own forests do."""
    return {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows change the random draws"
    }
