"""The ways in which a margin loss extends to more than two classes."""

from enum import Enum, auto


class MulticlassStrategy(Enum):
    """Which margins a loss L is applied to, given scores s and the true class y."""

    ONE_VS_REST = auto()  # L(s_y) + Σ L(−s_k), over k ≠ y
    SOFTMAX = auto()  # L(s_y − ln Σ exp(s_k))
    CRAMMER_SINGER = auto()  # L(s_y − max s_k); Crammer and Singer (2001)
    WESTON_WATKINS = auto()  # Σ L(s_y − s_k); Weston and Watkins (1999)

    @property
    def is_joint(self) -> bool:
        """Whether the loss couples the scores, and depends only on their differences."""
        return self is not MulticlassStrategy.ONE_VS_REST

    @property
    def uses_logsumexp(self) -> bool:
        """Whether the margin is taken over the log-sum-exp of the other scores."""
        return self is MulticlassStrategy.SOFTMAX

    @property
    def uses_hard_maximum(self) -> bool:
        """Whether the margin is taken over the highest other score, which is not smooth."""
        return self is MulticlassStrategy.CRAMMER_SINGER

    @property
    def sums_pairwise_losses(self) -> bool:
        """Whether a sample has one margin for each other class."""
        return self is MulticlassStrategy.WESTON_WATKINS

    @property
    def has_single_margin(self) -> bool:
        """Whether the other scores are reduced to one value, giving one margin per sample."""
        return self.uses_logsumexp or self.uses_hard_maximum

    def get_temperature(self, smoothing_width: float = 0.0) -> float:
        """Return the temperature of the log-sum-exp in a single margin; 0 means the maximum."""
        return 1.0 if self.uses_logsumexp else smoothing_width
