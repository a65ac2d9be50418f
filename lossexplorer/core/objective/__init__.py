"""The regularized training objective, binary and multiclass."""
