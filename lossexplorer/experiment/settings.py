"""The settings that define the objective and the optimizer.

Each setting is declared only here; the side panel, the command line, `fit` and the scene file read
these declarations. `--help` does too, and must not load numpy, so those imports are lazy.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, NamedTuple

from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.errors import InputError, make_unknown_name_error
from lossexplorer.core.number_parsing import parse_number
lazy from lossexplorer.core.features.feature_map import FEATURE_MAPS
lazy from lossexplorer.core.losses import MarginLoss, find_loss
lazy from lossexplorer.core.optimizers import OPTIMIZERS
lazy from lossexplorer.core.optimizers.base import Optimizer

MAX_SETTING_VALUE = 1e12
MAX_HIDDEN_LAYERS = 2
MAX_HIDDEN_UNITS = 16  # per layer
CLASS_WEIGHT_BOUNDS = (1e-6, 1e6)


class OptimizerHelp(NamedTuple):
    title: str
    description: str


OPTIMIZER_HELP = frozendict(
    auto=OptimizerHelp(
        "Automatic",
        "Uses trust-region Newton, or where they apply the perceptron algorithm, "
        "zero-one search, AdaBoost or Adam.",
    ),
    gd=OptimizerHelp("Gradient descent", "Steps against the gradient of all the points."),
    sgd=OptimizerHelp(
        "Stochastic gradient descent", "Steps against the gradient of one minibatch at a time."
    ),
    momentum=OptimizerHelp("Momentum", "Gradient descent that adds 0.9 times its previous step."),
    adam=OptimizerHelp(
        "Adam", "Momentum, with each parameter’s step divided by its root-mean-square gradient."
    ),
    newton=OptimizerHelp(
        "Newton’s method", "Steps toward the minimum of the local quadratic approximation."
    ),
    exact=OptimizerHelp("Exact", "Jumps straight to the final solution."),
)


class SettingSpec(NamedTuple):
    label: str
    help: str
    value_type: type = str  # as parsed from a flag, a keyword or a control
    bounds: tuple[float, float] | None = None
    get_choices: Callable[[], Mapping[str, str]] | None = None  # name → description
    increment: float | None = None  # of the spin box; None steps through 1, 2, 5, 10
    section: str = "training"  # of the side panel; empty if the setting has no control
    # Returns "" if the setting has an effect. Otherwise its control is hidden, and a command warns.
    get_unused_reason: Callable[[Settings], str] = lambda _: ""

    def validate_value(self, name: str, value: object) -> None:
        if self.get_choices and value not in self.get_choices():
            raise make_unknown_name_error(f"choice of {name}", str(value), self.get_choices())
        if self.bounds and isinstance(value, int | float):
            minimum, maximum = self.bounds
            if not minimum <= value <= maximum:
                allowed = f"a number from {minimum:g} to {maximum:,.0f}"
                raise InputError(f"{name} must be {allowed}, not {value}.")


def _get_feature_choices() -> Mapping[str, str]:
    return {name: map_type.description for name, map_type in FEATURE_MAPS.items()}


def _get_activation_choices() -> Mapping[str, str]:
    return {"tanh": "A smooth step from −1 to 1", "relu": "max(0, z): piecewise linear boundaries"}


def _get_network_only_reason(settings: Settings) -> str:
    return "" if settings.is_network else "has no effect without --features network"


def _get_optimizer_choices() -> Mapping[str, str]:
    return {
        name: f"{title}. {description}" for name, (title, description) in OPTIMIZER_HELP.items()
    }


def _get_optimizer_only_reason(
    uses_setting: Callable[[Optimizer], object], settings: Settings
) -> str:
    names = [name for name, optimizer in OPTIMIZERS.items() if uses_setting(optimizer)]
    if settings.resolved_optimizer in names:
        return ""
    return f"has no effect on {settings.optimizer}; it is for --optimizer {', '.join(names)}"


def _declare_setting(default: object, *spec_args: Any, **spec_kwargs: Any) -> Any:
    return field(default=default, metadata={"setting": SettingSpec(*spec_args, **spec_kwargs)})


@dataclass(frozen=True)
class Settings:
    """The fields are in side-panel order. None selects the optimizer's default."""

    loss: str = _declare_setting(
        "log", "Loss", "A name such as hinge, or a formula in m", section=""
    )
    gamma: float = _declare_setting(
        2.0,
        "γ",
        "How strongly the focal loss down-weights easy points",
        float,
        (0, 10),
        increment=0.5,
        section="focal",
    )
    smoothing: float = _declare_setting(
        0.1,
        "ε",
        "The fraction of each label that label-smoothing spreads over all classes",
        float,
        (0, 1),
        increment=0.05,
        section="label-smoothing",
    )
    features: str = _declare_setting(
        "linear",
        "Features",
        "The feature map: linear, quadratic, cubic, rbf, stumps or network",
        get_choices=_get_feature_choices,
    )
    hidden: str = _declare_setting(
        "8,8",
        "Hidden units",
        f"The size of each of a network’s one or two hidden layers, up to {MAX_HIDDEN_UNITS}",
        get_unused_reason=_get_network_only_reason,
    )
    activation: str = _declare_setting(
        "tanh",
        "Activation",
        "The activation function of the hidden units: tanh or relu",
        get_choices=_get_activation_choices,
        get_unused_reason=_get_network_only_reason,
    )
    optimizer: str = _declare_setting(
        "auto",
        "Optimizer",
        "The optimization method: auto, gd, sgd, momentum, adam, newton or exact",
        get_choices=_get_optimizer_choices,
    )
    rate: float | None = _declare_setting(
        None,
        "Learning rate",
        "The learning rate r, which scales each step",
        float,
        (1 / MAX_SETTING_VALUE, MAX_SETTING_VALUE),
        get_unused_reason=partial(
            _get_optimizer_only_reason, lambda optimizer: optimizer.default_learning_rate
        ),
    )
    batch: int | None = _declare_setting(
        None,
        "Batch size",
        "The number of points in each minibatch",
        int,
        (1, MAX_SETTING_VALUE),
        get_unused_reason=partial(
            _get_optimizer_only_reason, lambda optimizer: optimizer.supports_minibatches
        ),
    )
    steps: int | None = _declare_setting(
        None,
        "Steps",
        "The maximum number of steps: 1,000 by default, or 200 for AdaBoost",
        int,
        (0, 1e7),
        section="",
    )
    seed: int = _declare_setting(
        0,
        "Seed",
        "The random seed for the initial parameters and the order of the points",
        int,
        (0, 2**31 - 1),
        increment=1,
    )
    l2: float = _declare_setting(
        0.0,
        "L2 λ₂",
        "L2 regularization adds (λ₂ / 2)·‖w‖², which shrinks the weights",
        float,
        (0, MAX_SETTING_VALUE),
    )
    l1: float = _declare_setting(
        0.0,
        "L1 λ₁",
        "L1 regularization adds λ₁·‖w‖₁, which can set weights to exactly 0",
        float,
        (0, MAX_SETTING_VALUE),
    )
    bias: bool = _declare_setting(
        True, "Bias", "With no bias, b = 0: a linear boundary passes through the origin", bool
    )
    class_weight: str | tuple[float, ...] | None = _declare_setting(
        None,
        "Class weights",
        "Each class’s weight in the loss: balanced, or a number for each, such as 1,5",
    )

    def __post_init__(self) -> None:
        for name, setting in SETTING_SPECS.items():
            setting.validate_value(name, getattr(self, name))
        loss = find_loss(self.loss, self.gamma)
        object.__setattr__(self, "loss", loss.name)
        if isinstance(self.class_weight, tuple):
            for weight in self.class_weight:
                SettingSpec("", "", float, CLASS_WEIGHT_BOUNDS).validate_value(
                    "a class weight", weight
                )
        elif self.class_weight not in (None, "balanced"):
            raise InputError(
                f'The class weight must be "balanced" or one number for each class, '
                f"got {str(self.class_weight)[:40]}."
            )
        object.__setattr__(self, "hidden", ",".join(map(str, self.layer_sizes)))
        if reason := get_unsupported_loss_reason(loss, self.is_network):
            raise InputError(reason)
        if reason := get_unsupported_optimizer_reason(self.optimizer, loss, self.is_network):
            raise InputError(reason)

    @property
    def is_network(self) -> bool:
        map_type = FEATURE_MAPS.get(self.features)
        return map_type is not None and map_type.feeds_hidden_layers

    @property
    def resolved_optimizer(self) -> str:
        """The key in OPTIMIZERS. For a network, "auto" resolves to "adam"."""
        return "adam" if self.is_network and self.optimizer == "auto" else self.optimizer

    @property
    def layer_sizes(self) -> tuple[int, ...]:
        sizes = parse_number_list(self.hidden)
        allowed_sizes = set(range(1, MAX_HIDDEN_UNITS + 1))
        if not 1 <= len(sizes) <= MAX_HIDDEN_LAYERS or not set(sizes) <= allowed_sizes:
            raise InputError(
                f"hidden must be one or two numbers of units, each from 1 to {MAX_HIDDEN_UNITS}, "
                f"such as 8,8, not {self.hidden[:40]}."
            )
        return tuple(map(int, sizes))


SETTING_SPECS: dict[str, SettingSpec] = {
    setting.name: setting.metadata["setting"] for setting in fields(Settings)
}


def get_unsupported_loss_reason(loss: MarginLoss, is_network: bool) -> str | None:
    if is_network and loss.is_zero_one:
        return f"The {loss.display_name} loss is off for a network: its gradient is always 0."
    return None


def get_unsupported_optimizer_reason(name: str, loss: MarginLoss, is_network: bool) -> str | None:
    if is_network and name == "exact":
        return "exact is off: no solver can find a network’s minimum."
    if is_network and OPTIMIZERS[name].requires_hessian:
        return f"{name} is off: a network’s objective has saddle points, which attract it."
    if OPTIMIZERS[name].requires_hessian and loss.is_piecewise_linear:
        return (
            f"{name} is off: it inverts the Hessian, "
            f"and the {loss.display_name} loss has no curvature."
        )
    return None


def parse_number_list(text: str) -> tuple[float, ...]:
    """Parse comma-separated numbers. Return () if `text` is not such a list."""
    items = text.split(",")
    numbers = tuple(number for number in map(parse_number, items) if number is not None)
    return numbers if len(numbers) == len(items) else ()


def parse_class_weights(text: str, classes: tuple[str, ...]) -> str | tuple[float, ...] | None:
    keyword = text.strip().lower()
    numbers = parse_number_list(text)
    if keyword in ("", "equal", "balanced"):
        return keyword if keyword == "balanced" else None
    if len(numbers) != len(classes):
        names = ", ".join(map(isolate_rtl_text, classes))
        raise InputError(f'The class weight must be "balanced" or a number for each of {names}.')
    return numbers
