"""Display options. They are saved with a scene, and do not affect training."""

from copy import replace
from dataclasses import dataclass

from lossexplorer.core.datasets.labeled_dataset import MAX_CLASSES
from lossexplorer.core.errors import InputError, make_unknown_name_error
from lossexplorer.core.losses import LOSSES, find_loss

CARD_NAMES = ("data", "margins", "tabs")  # default positions: primary, upper, lower
_MAX_CHORD_MARGIN = 1e6
_MAX_THRESHOLD = 1e300
_MIN_FALSE_NEGATIVE_COST = 1e-6
_MAX_FALSE_NEGATIVE_COST = 1e6


@dataclass(frozen=True)
class ViewOptions:
    active_tab: str = "training"
    is_playing: bool = True
    compared_losses: tuple[str, ...] = ()  # trained alongside the scene's loss
    selected_class: int = 1  # the label of added points, and the displayed one-vs-rest problem
    primary_card: str = "data"  # the card in the canvas's default position
    hidden_cards: tuple[str, ...] = ()
    split_fractions: tuple[float, float] = (0.555, 0.525)  # of the primary and upper cards
    plotted_losses: tuple[str, ...] | None = None  # on the margin plot; None selects automatically
    uses_bold_curves: bool = False  # for all plotted losses, not only the selected one
    uses_bits: bool = False
    shows_gradient_magnitudes: bool = False  # marker size shows |L′(m)|
    chord_margins: tuple[float, float] | None = None  # the chord's endpoints
    uses_polar_slice: bool = False  # the loss surface's axes are the boundary's angle and offset
    shows_log_loss_stability: bool = False  # the probability tab shows the behavior near ln 0
    uses_test_split: bool = False  # for the metrics
    shows_bayes_boundary: bool = False
    shows_resampled_fits: bool = False
    shows_gradient_curve: bool = False  # the margin plot shows |L′(m)|
    shows_hidden_space: bool = False  # the network tab plots the last hidden layer's outputs
    positive_probability: float = 0.8  # the P(y = +1) at which the optimal score is shown
    threshold: float = 0.0  # the score above which the positive class is predicted
    false_negative_cost: float = 1.0  # relative to a false positive
    varied_penalty: str | None = None  # in the regularization path; None selects automatically

    def __post_init__(self) -> None:
        if self.varied_penalty not in (None, "l2", "l1"):
            raise make_unknown_name_error("penalty", str(self.varied_penalty), ("l2", "l1"))
        for card in (self.primary_card, *self.hidden_cards):
            if card not in CARD_NAMES:
                raise make_unknown_name_error("card", card, CARD_NAMES)
        if len(self.hidden_cards) >= len(CARD_NAMES):
            raise InputError(f"At least one card must be visible, got hidden {self.hidden_cards}.")
        if not all(0 < fraction < 1 for fraction in self.split_fractions):
            raise InputError(
                f"The split fractions must be between 0 and 1, got {self.split_fractions}."
            )
        max_loss_count = 2 * len(LOSSES)
        for name in ("compared_losses", "plotted_losses"):
            losses = getattr(self, name) or ()
            if len(losses) > max_loss_count:
                raise InputError(
                    f"A view can show at most {max_loss_count} losses, got {len(losses)}."
                )
            if losses:
                object.__setattr__(self, name, tuple(find_loss(loss).name for loss in losses))
        if not 0 <= self.selected_class < MAX_CLASSES:
            raise InputError(
                f"The class number must be from 0 to {MAX_CLASSES - 1}, got {self.selected_class}."
            )
        if self.chord_margins and not (
            max(map(abs, self.chord_margins)) < _MAX_CHORD_MARGIN
            and self.chord_margins[0] != self.chord_margins[1]
        ):
            raise InputError(
                "A chord needs two different margins below 1e6 in magnitude, "
                f"got {self.chord_margins}."
            )
        if not 0 < self.positive_probability < 1:
            raise InputError(
                "The probability of class +1 (share) must be between 0 and 1, "
                f"got {self.positive_probability}."
            )
        if not abs(self.threshold) < _MAX_THRESHOLD:
            raise InputError(f"The threshold must be a finite number, got {self.threshold}.")
        if not _MIN_FALSE_NEGATIVE_COST <= self.false_negative_cost <= _MAX_FALSE_NEGATIVE_COST:
            raise InputError(
                "The false negative cost (miss_cost) must be from 1e-6 to 1e6, "
                f"got {self.false_negative_cost}."
            )

    @property
    def card_order(self) -> tuple[str, ...]:
        """The cards in the primary, upper and lower positions."""
        return (
            self.primary_card,
            *("data" if card == self.primary_card else card for card in CARD_NAMES[1:]),
        )

    @property
    def shows_chord(self) -> bool:
        """Whether the chord is drawn. It tests convexity, so it does not apply to |L′(m)|."""
        return self.chord_margins is not None and not self.shows_gradient_curve

    @property
    def has_maximized_card(self) -> bool:
        """Whether a single card fills the window."""
        return len(self.hidden_cards) == len(CARD_NAMES) - 1

    def is_maximized(self, card: str) -> bool:
        return set(CARD_NAMES) - set(self.hidden_cards) == {card}

    def is_large(self, card: str) -> bool:
        return card == self.primary_card or self.is_maximized(card)

    def with_primary_toggled(self, card: str) -> ViewOptions:
        """Make `card` the primary card or, if it already is, make another card primary."""
        other = "margins" if card == "data" else "data"
        return replace(
            self, primary_card=other if card == self.primary_card else card, hidden_cards=()
        )

    def with_maximized_toggled(self, card: str) -> ViewOptions:
        """Maximize `card` or, if it is already maximized, show all cards."""
        others = tuple(name for name in CARD_NAMES if name != card)
        return replace(self, hidden_cards=() if self.is_maximized(card) else others)
