"""Models, which compute scores from θ and inputs: a linear model and a neural network."""
