"""Definitions of the terms and symbols on screen, and of the training methods."""

from lossexplorer.experiment.algorithm import Algorithm, AlgorithmKind

# (term, definition)
METHOD_DEFINITIONS = frozendict(
    {
        AlgorithmKind.TRUST_REGION_NEWTON: (
            "trust-region Newton",
            "Each step minimizes a quadratic approximation of the objective within a short "
            "distance, the trust radius. Unlike gradient descent, it uses the curvature and needs "
            "no learning rate.",
        ),
        AlgorithmKind.GRADIENT_DESCENT: (
            "gradient descent",
            "Each step moves against the gradient g of the objective: θ ← θ − r·g, where r is the "
            "learning rate.",
        ),
        AlgorithmKind.SGD: (
            "stochastic gradient descent",
            "SGD is gradient descent that estimates each gradient from a minibatch of points, so "
            "its steps are fast but noisy.",
        ),
        AlgorithmKind.MOMENTUM: (
            "momentum",
            "This is gradient descent with a velocity that accumulates past gradients: v ← 0.9·v "
            "+ g, then θ ← θ − r·v.",
        ),
        AlgorithmKind.ADAM: (
            "Adam",
            "Each step follows a running mean of the gradient, divided for each parameter by the "
            "gradient’s running root mean square.",
        ),
        AlgorithmKind.NEWTON: (
            "Newton’s method",
            "Each step heads for the minimum of a quadratic approximation of the objective: θ ← θ "
            "− r·H⁻¹g, where H is the Hessian.",
        ),
        AlgorithmKind.PERCEPTRON: (
            "perceptron algorithm",
            "Each step takes a misclassified point and changes the weights to increase its "
            "margin. It converges if the classes are linearly separable.",
        ),
        AlgorithmKind.ZERO_ONE_SEARCH: (
            "zero-one search",
            "The zero-one loss has no useful gradient, so training searches among decision "
            "boundaries for one with fewer errors.",
        ),
        AlgorithmKind.ADABOOST: (
            "AdaBoost",
            "Each round adds the decision stump with the lowest weighted error, and then gives "
            "more weight to the points that it misclassifies. This lowers the exponential loss.",
        ),
        AlgorithmKind.EXACT: (
            "exact solver",
            "The result is computed at once, and the intermediate steps are not shown.",
        ),
    }
)

# Section title → term → definition.
GLOSSARY: frozendict[str, dict[str, str]] = frozendict(
    {
        "Data and classifiers": {
            "point, example": (
                "An example is one row of data, with its features and its class. The canvas draws "
                "it as a point."
            ),
            "feature": (
                "A feature is a number that describes an example, such as a flipper’s length."
            ),
            "label": "A label is the class that the data gives to an example.",
            "score": (
                "The score s = w·φ(x) + b is the model’s output for a point. With two classes, "
                "its sign is the predicted class."
            ),
            "weights": (
                "The weights w multiply the features in the score. They are perpendicular to a "
                "linear decision boundary, and point to its +1 side."
            ),
            "bias": (
                "The bias b is the constant term of the score. It shifts a linear decision "
                "boundary without rotating it."
            ),
            "decision boundary": (
                "The decision boundary is where the predicted class changes. With two classes, it "
                "is where the score is 0."
            ),
            "hyperplane": (
                "A hyperplane is a flat decision boundary, w·x + b = 0. It is a line in two "
                "dimensions, and a plane in three."
            ),
            "margin": (
                "The margin m = y·s is positive for a correctly classified point, and grows with "
                "the model’s confidence. With a score for each class, it is the true class’s "
                "score minus the highest other score."
            ),
            "distance": (
                "The signed distance m/‖w‖, or geometric margin, is how far a point lies from a "
                "linear boundary. In a standardized table, its unit is the standard deviation "
                "(sd)."
            ),
            "misclassified": (
                "A point is misclassified if its predicted class differs from its label. A point "
                "exactly on the boundary counts as misclassified too."
            ),
            "correctly classified": "A point is correctly classified if its margin is positive.",
            "linearly separable": (
                "Two classes are linearly separable if some hyperplane classifies every point "
                "correctly."
            ),
            "selected point": (
                "The selected point is the one that a lesson highlights and refers to."
            ),
            "outlier": "An outlier is a point that lies far from the rest of its class.",
            "label noise": (
                "Label noise means that some examples are mislabeled, as if their labels had been "
                "flipped at random."
            ),
            "standardize": (
                "To standardize a feature, subtract its mean and divide by its standard deviation."
            ),
            "feature map": (
                "A feature map φ computes new features from x. A boundary that is linear in those "
                "features can be curved in x."
            ),
            "RBF": (
                "A radial basis function is a feature that is largest at its center and decays "
                "with the distance from it."
            ),
            "decision stump": (
                "A decision stump is a classifier that compares one feature with a threshold."
            ),
            "neural network": (
                "A neural network learns its own features in hidden layers, and applies a linear "
                "classifier to them."
            ),
            "hidden unit, activation": (
                "A hidden unit applies a nonlinear activation function, such as tanh or ReLU, to "
                "a weighted sum of its inputs."
            ),
            "one-vs-rest": (
                "One-vs-rest trains a two-class model for each class against all the others. The "
                "highest score gives the prediction."
            ),
            "multiclass margin": (
                "A point’s multiclass margin is its true class’s score minus the highest other "
                "score."
            ),
        },
        "Losses and regularization": {
            "loss": (
                "A loss L(m) measures how bad the prediction for one point is. Lower is better."
            ),
            "objective": (
                "The objective J is what training minimizes: the mean loss plus any regularization."
            ),
            "zero-one loss": (
                "The zero-one loss is 1 for a misclassified point and 0 otherwise, so its mean is "
                "the error rate."
            ),
            "surrogate loss": (
                "A surrogate loss, such as the hinge or the log loss, replaces the zero-one loss "
                "because it is easier to minimize."
            ),
            "perceptron loss": (
                "The perceptron loss, max(0, −m), is positive only on the wrong side of the "
                "boundary."
            ),
            "hinge loss": "The hinge loss, max(0, 1 − m), is zero once a point’s margin reaches 1.",
            "log loss": "The log loss, ln(1 + exp(−m)), is the loss of logistic regression.",
            "exponential loss": (
                "The exponential loss, exp(−m), is the loss of AdaBoost. It is very sensitive to "
                "outliers."
            ),
            "square loss": (
                "The square loss, (1 − m)², is the loss of least squares. It also grows for "
                "correct points whose margin exceeds 1."
            ),
            "derivative": (
                "The derivative L′(m) is the rate at which the loss changes with the margin."
            ),
            "gradient magnitude": (
                "A point’s gradient magnitude, c·|L′(m)|, measures how strongly it influences the "
                "next step. The factor c is its class weight."
            ),
            "differentiable": (
                "A function is differentiable, or smooth, if it has a derivative everywhere."
            ),
            "non-differentiable point": (
                "At a non-differentiable point, such as m = 1 for the hinge, a function has no "
                "derivative."
            ),
            "subgradient": (
                "A subgradient of a convex function is the gradient of any line that touches it "
                "at a point and never rises above it. It replaces the derivative at a "
                "non-differentiable point."
            ),
            "smoothing": (
                "Smoothing replaces a non-differentiable point with a short curve, so that "
                "derivatives exist."
            ),
            "convex": (
                "A function is convex if no chord between two of its points passes below it. "
                "Every local minimum is then a global minimum."
            ),
            "strictly convex": (
                "A strictly convex function is convex and has no straight segment, so it has at "
                "most one minimizer."
            ),
            "local minimum": (
                "At a local minimum, no small change lowers the objective. A lower value may "
                "still exist elsewhere."
            ),
            "global minimum": (
                "The global minimum is the lowest value of the objective over all parameters."
            ),
            "regularization": (
                "Regularization adds a term to the objective that grows with the weights. It "
                "favors simpler models, to reduce overfitting."
            ),
            "L2 regularization": (
                "L2 regularization adds (λ₂/2)·‖w‖² to the objective, which shrinks the weights."
            ),
            "L1 regularization": (
                "L1 regularization adds λ₁·‖w‖₁ to the objective, which can set weights to "
                "exactly 0."
            ),
            "regularization path": (
                "The regularization path shows how the fit changes with the strength of "
                "regularization."
            ),
            "SVM": "A support vector machine minimizes the hinge loss with L2 regularization.",
            "support vector": (
                "A support vector is a point whose margin is at most 1 at the SVM’s solution. "
                "Only these points determine the boundary."
            ),
            "SVM’s C": (
                "Textbooks write the SVM’s objective as ½‖w‖² + C·Σ L(m), so C = 1 / (n·λ₂) when "
                "the classes have weight 1. A larger C means weaker regularization."
            ),
            "class weights": (
                "Class weights multiply the losses of each class’s points. Balanced weights make "
                "all classes count equally in total."
            ),
        },
        "Training": {
            "optimizer": (
                "An optimizer is a method that changes the parameters, step by step, to minimize "
                "the objective."
            ),
            "gradient": (
                "The gradient g lists the objective’s derivative with respect to each parameter. "
                "It points in the direction of steepest increase."
            ),
            "Hessian": (
                "The Hessian H is the matrix of the objective’s second derivatives. It describes "
                "the curvature."
            ),
            "learning rate": (
                "The learning rate r scales each step. Training is slow if it is too small, and "
                "can diverge if it is too large."
            ),
            **dict(METHOD_DEFINITIONS.values()),
            "minibatch": (
                "A minibatch is the subset of the training points that one step uses. The batch "
                "size is their number."
            ),
            "epoch": "An epoch is one pass through all the training points.",
            "converge, diverge": (
                "Training converges when its steps settle on a solution. It diverges when the "
                "objective grows without bound."
            ),
            "backpropagation": (
                "Backpropagation computes a network’s gradient with the chain rule, from the last "
                "layer to the first."
            ),
            "seed": (
                "The seed determines the random choices, so that a run can be repeated exactly."
            ),
            "jump": (
                "A jump is a move that is not a step of the method, such as a move to another "
                "starting point. The plots draw it dotted."
            ),
        },
        "Probabilities": {
            "probability": (
                "The probability p is the model’s estimate, from 0 to 1, that a point belongs to "
                "a class."
            ),
            "sigmoid": "The sigmoid, σ(s) = 1 / (1 + exp(−s)), turns a score into a probability.",
            "logit": (
                "A logit is a score that a sigmoid or softmax turns into a probability. With two "
                "classes, it equals the log-odds, ln(p / (1 − p))."
            ),
            "softmax": (
                "Softmax turns K scores into K probabilities that sum to 1: exp(s) / Σ exp(s)."
            ),
            "logsumexp": "The function ln Σ exp(s) is a smooth approximation of the highest score.",
            "likelihood": (
                "The likelihood is the product of the probabilities that the model gives to the "
                "points’ true classes."
            ),
            "NLL": (
                "The negative log-likelihood of a point is −ln of the probability given to its "
                "true class."
            ),
            "cross-entropy": (
                "The cross-entropy H(t, p) = −Σ t·ln p compares the model’s probabilities p with "
                "the targets t."
            ),
            "BCE": (
                "Binary cross-entropy is −t·ln p − (1 − t)·ln(1 − p). It equals the NLL and the "
                "log loss."
            ),
            "label smoothing": (
                "Label smoothing spreads a fraction ε of each target over all the classes, which "
                "discourages overconfidence."
            ),
            "best score": (
                "The best score minimizes the expected loss at a location where the class is +1 "
                "with probability p."
            ),
            "calibration": (
                "A model is calibrated if its probabilities match the observed frequencies. Of "
                "the points given p = 0.8, about 80% should be +1."
            ),
            "nats, bits": (
                "These are the units of the log loss, with ln and with log₂. One bit is ln 2 nats."
            ),
        },
        "Evaluation": {
            "training set": "The training set holds the points that the model is fitted to.",
            "validation set": (
                "A validation set is held out of training and used to choose a setting, such as "
                "λ₂. That choice makes its error optimistic."
            ),
            "test set": (
                "A test set is used neither for training nor for choosing settings, so it gives a "
                "fair estimate of the error on new data."
            ),
            "overfitting": (
                "A model overfits when it fits the noise in its training set, and so does worse "
                "on new data."
            ),
            "true distribution": (
                "The true distribution is the probability distribution that generates the data. "
                "It is known only for generated data sets."
            ),
            "Bayes boundary": (
                "The Bayes boundary has the lowest possible error rate on the true distribution. "
                "That rate is the Bayes error."
            ),
            "resampled fits": (
                "Resampled fits are models trained on other samples of the data. Their spread "
                "shows the variance of the fit."
            ),
            "bootstrap": (
                "A bootstrap sample draws n points, with replacement, from the n points at hand."
            ),
            "error rate": "The error rate is the fraction of the points that are misclassified.",
            "accuracy": "Accuracy is the fraction of the points that are correctly classified.",
            "threshold": (
                "A point is predicted to be +1 if its score is above the threshold, which is 0 "
                "until you move it."
            ),
            "true positive": "A true positive is a +1 point that is predicted to be +1.",
            "false negative": "A false negative is a +1 point that is predicted to be −1.",
            "false positive": "A false positive is a −1 point that is predicted to be +1.",
            "true negative": "A true negative is a −1 point that is predicted to be −1.",
            "confusion matrix": (
                "A confusion matrix counts the points for each pair of true class and predicted "
                "class."
            ),
            "precision": (
                "Precision is the fraction of the predictions of a class that are correct."
            ),
            "recall": (
                "Recall is the fraction of a class’s points that are correctly classified. For "
                "class +1, it is also called the true positive rate."
            ),
            "false positive rate": (
                "The false positive rate is the fraction of the −1 points that are predicted to "
                "be +1."
            ),
            "F1": "The F1 score is the harmonic mean of precision and recall.",
            "ROC": (
                "The receiver operating characteristic plots the true positive rate against the "
                "false positive rate, over all thresholds."
            ),
            "AUC": (
                "The area under the ROC curve is the probability that a random +1 point has a "
                "higher score than a random −1 point. A tie counts as half."
            ),
            "Brier score": "The Brier score is the mean of (p − t)². Lower is better.",
        },
        "Symbols": {
            "x": "A point, with features x₁ and x₂.",
            "y": "A point’s class, as −1 or +1.",
            "t": "The target: the same class, as 0 or 1. In Adam, it is the step number.",
            "n": "The number of training points.",
            "K": "The number of classes that have points.",
            "w": "The weights, one for each feature.",
            "b": "The bias.",
            "θ": "All the parameters: θ = (w, b).",
            "φ": "The feature map. With linear features, φ(x) = x.",
            "s": "The score, s = w·φ(x) + b.",
            "m": "The margin, m = y·s.",
            "‖w‖": "The length of w. The dashed lines, s = ±1, lie 1/‖w‖ from a linear boundary.",
            "‖w‖₁": "The sum of the absolute values of the weights.",
            "L": "The loss of one point, L(m).",
            "L′": (
                "The derivative of the loss. At a non-differentiable point, it is taken from the "
                "left."
            ),
            "c": "A point’s class weight. When balanced, it is n / (K · the size of its class).",
            "J": "The objective, Σ c·L(m) / Σ c + (λ₂/2)·‖w‖² + λ₁·‖w‖₁.",
            "λ₂": "The strength of L2 regularization.",
            "λ₁": "The strength of L1 regularization.",
            "γ": "The focal loss’s exponent. The larger it is, the less easy points count.",
            "Σ, Π": "A sum, and a product.",
            "σ": "The sigmoid function.",
            "p": "The probability that the model gives to t = 1. For the log loss, p = σ(s).",
            "g": "The gradient of J with respect to θ.",
            "H": "The Hessian of J. H(t, p) is the cross-entropy.",
            "r": "The learning rate.",
            "μ": (
                "The damping in the trust-region step d = −(H + μ·I)⁻¹g. A large μ gives a short "
                "step against the gradient, and μ = 0 gives Newton’s step."
            ),
            "v": "Momentum’s velocity. In Adam, it is the running mean of g².",
            "u, d": "Adam’s running mean of g, and the direction of its step.",
            "∂L/∂θ": "The gradient of one point’s loss with respect to θ.",
            "ε": (
                "In Adam, 10⁻⁸, which avoids division by 0. In AdaBoost, a stump’s weighted "
                "error; in label smoothing, the fraction that is spread."
            ),
        },
    }
)


def filter_glossary(query: str) -> dict[str, dict[str, str]]:
    """Return the entries that contain `query`, by section, ignoring case.

    Entries whose term matches come first, in a section of their own.
    """
    pattern = query.strip().replace("'", "’").casefold()
    if not pattern:
        return dict(GLOSSARY)
    term_matches = {}
    definition_matches = {}
    for entries in GLOSSARY.values():
        for term, definition in entries.items():
            if pattern in term.casefold():
                term_matches[term] = definition
            elif pattern in definition.casefold():
                definition_matches[term] = definition
    sections = {"Matching terms": term_matches, "Related terms": definition_matches}
    return {title: entries for title, entries in sections.items() if entries}


def describe_method(algorithm: Algorithm) -> str:
    """Return the name and definition of the training method, for a tooltip."""
    name, definition = METHOD_DEFINITIONS[algorithm.kind]
    return f"Training method: {name}. {definition}"
