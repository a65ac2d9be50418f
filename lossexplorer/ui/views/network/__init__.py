"""The Network view: units, weights and the learned feature space."""
