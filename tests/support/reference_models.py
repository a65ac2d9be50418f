"""scikit-learn estimators that give independent answers."""

from sklearn.linear_model import LogisticRegression


def make_logistic_regression(alpha=0.0, **options):
    """Return an estimator that is unregularized by default. `alpha` is λ₂ times n_samples."""
    return LogisticRegression(alpha=alpha, **options)
