"""Feature maps φ. A linear model's score is w·φ(x) + b."""
