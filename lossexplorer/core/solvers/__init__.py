"""Reference solvers, which minimize the objective J(θ) and certify the result."""
