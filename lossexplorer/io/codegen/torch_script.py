"""Generate a PyTorch script that reproduces a network and its objective."""

import ast
import math
import textwrap
from typing import override

from lossexplorer.core.features.feature_map import NetworkInputMap
from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.losses.softmax import SoftmaxBrierLoss, SoftmaxLabelSmoothingLoss
from lossexplorer.core.losses.strategy import MulticlassStrategy
from lossexplorer.experiment.algorithm import AlgorithmKind
from lossexplorer.experiment.frame import Frame
from lossexplorer.io.codegen.loss_expressions import generate_loss_expressions

# Code for the margins m, given the scores S of shape (n_samples, n_scores).
_BINARY_MARGIN_CODE = "m = (2 * label[rows, None] - 1) * S"
_MARGIN_CODE = frozendict(
    {
        MulticlassStrategy.ONE_VS_REST: ("m = torch.where(is_true, S, -S)  # one-vs-rest"),
        MulticlassStrategy.SOFTMAX: (
            "m = S[is_true][:, None] "
            "- S.masked_fill(is_true, -torch.inf).logsumexp(1, keepdim=True)"
        ),
        MulticlassStrategy.CRAMMER_SINGER: (
            "m = S[is_true][:, None] - S.masked_fill(is_true, -torch.inf).amax(1, keepdim=True)"
        ),
        MulticlassStrategy.WESTON_WATKINS: (
            "m = (S[is_true][:, None] - S)[~is_true].reshape(len(S), -1)"
        ),
    }
)
_OPTIMIZER_TEMPLATES = frozendict(
    {
        AlgorithmKind.GRADIENT_DESCENT: "SGD(net.parameters(), lr={})",
        AlgorithmKind.SGD: "SGD(net.parameters(), lr={})",
        AlgorithmKind.MOMENTUM: "SGD(net.parameters(), lr={}, momentum=0.9)",
        AlgorithmKind.ADAM: "Adam(net.parameters(), lr={})",
    }
)
_SCRIPT_TEMPLATE = """\
# {note}
{imports}import numpy as np
import torch
from torch import nn

torch.set_default_dtype(torch.float64)

{points}
X = torch.tensor(((X - {shift}) / {scale} - {center}) / {half_extent})
label = torch.tensor(label, dtype=torch.long)
weight = torch.tensor({weights})[label]  # class weights

net = nn.Sequential({modules})
layers = list(net[::2])

def load_parameters(theta):  # each unit's weights, then its bias
    sizes = [layer.out_features * (layer.in_features + 1) for layer in layers]
    for layer, values in zip(layers, torch.tensor(theta).split(sizes)):
        matrix = values.reshape(layer.out_features, -1)
        layer.weight.data = matrix[:, :-1].clone()
        if layer.bias is not None:
            layer.bias.data = matrix[:, -1].clone()

def objective(rows=slice(None)):  # the {loss} loss plus regularization
    S = net(X[rows])
{loss_code}
    w = torch.cat([layer.weight.flatten() for layer in layers])
    return weight[rows] @ losses / weight[rows].sum() + {l2} / 2 * w @ w + {l1} * w.abs().sum()

load_parameters({theta})
{steps}
print("objective:", objective().item())
print("Loss Explorer's:", float("{value}"))
"""


def generate_torch_script(
    frame: Frame, data_code: str, theta_code: str, *, replay_steps: bool
) -> str:
    """Return the script, given Python source for the data and for the parameters.

    `theta_code` is the initial θ if `replay_steps` is true, and otherwise the current θ.
    """
    scene = frame.scene
    model = frame.scene.model
    assert model.network
    assert isinstance(model.feature_map, NetworkInputMap)
    bias_argument = "" if scene.settings.bias else ", bias=False"
    linear_layers = [
        f"nn.Linear({input_count - 1}, {output_count}{bias_argument})"
        for output_count, input_count in model.network.layer_shapes
    ]
    activation_separator = (
        ", nn.Tanh(), " if model.network.activation == "tanh" else ", nn.ReLU(), "
    )
    note = "This evaluates Loss Explorer's network. Its training steps cannot be reproduced."
    if replay_steps:
        note = "This repeats Loss Explorer's steps. Round-off can make long runs differ."
    return _SCRIPT_TEMPLATE.format(
        note=note,
        imports="import csv\n" if "csv.reader(file)" in data_code else "",
        points=data_code,
        shift=list(scene.scaler.shift),
        scale=list(scene.scaler.scale),
        center=list(model.feature_map.center),
        half_extent=list(model.feature_map.half_extent),
        weights=scene.compute_model_class_weights().tolist(),
        modules=activation_separator.join(linear_layers),
        loss=scene.loss.display_name,
        loss_code=textwrap.indent(_generate_loss_code(scene.loss, model.score_count), "    "),
        l2=frame.objective.l2,
        l1=frame.objective.l1,
        theta=theta_code,
        steps=_generate_training_loop(frame) if replay_steps else "",
        value=frame.evaluation.value,
    )


def _generate_loss_code(loss: MarginLoss, score_count: int) -> str:
    if isinstance(loss, SoftmaxLabelSmoothingLoss):
        options = f'reduction="none", label_smoothing={loss.epsilon}'
        return f"losses = nn.functional.cross_entropy(S, label[rows], {options})"
    true_class_mask_code = (
        f"is_true = label[rows, None] == torch.arange({score_count})\n" if score_count > 1 else ""
    )
    if isinstance(loss, SoftmaxBrierLoss):
        return f"{true_class_mask_code}losses = ((S.softmax(1) - 1.0 * is_true) ** 2).sum(1) / 2"
    numpy_expression, _ = generate_loss_expressions(loss)
    torch_expression = ast.unparse(_NumpyToTorchTransformer().visit(ast.parse(numpy_expression)))
    margin_code = _MARGIN_CODE[loss.strategy] if true_class_mask_code else _BINARY_MARGIN_CODE
    return f"{true_class_mask_code}{margin_code}\nlosses = ({torch_expression}).sum(1)"


def _generate_training_loop(frame: Frame) -> str:
    scene = frame.scene
    algorithm = scene.algorithm
    batch_size = algorithm.batch_size
    batch_indices_code = ""
    shuffle_code = ""
    if batch_size is not None and batch_size < len(scene.data):
        batch_indices_code = f"order[k * {batch_size} :][:{batch_size}]"
        batch_count = math.ceil(len(scene.data) / batch_size)
        shuffle_code = (
            f"    epoch, k = divmod(step, {batch_count})\n"
            f"    order = np.random.default_rng([{scene.settings.seed}, epoch])"
            ".permutation(len(X))\n"
        )
    optimizer_code = _OPTIMIZER_TEMPLATES[algorithm.kind].format(algorithm.learning_rate)
    return (
        f"optimizer = torch.optim.{optimizer_code}\n"
        f"for step in range({frame.state.step}):\n{shuffle_code}"
        "    optimizer.zero_grad()\n"
        f"    objective({batch_indices_code}).backward()\n"
        "    optimizer.step()\n"
    )


class _NumpyToTorchTransformer(ast.NodeTransformer):
    """Converts a NumPy expression in `m` to PyTorch, whose functions reject Python scalars."""

    @override
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name({"np": "torch", "expit": "torch.sigmoid"}.get(node.id, node.id))

    @override
    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant(float(node.value) if isinstance(node.value, int) else node.value)

    @override
    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Attribute(self.visit(node.value), "pow" if node.attr == "power" else node.attr)

    @override
    def visit_Call(self, node: ast.Call) -> ast.AST:
        arguments = []
        for argument in map(self.visit, node.args):
            names = {child.id for child in ast.walk(argument) if isinstance(child, ast.Name)}
            wrapped = ast.Call(ast.Name("torch.as_tensor"), [argument], [])
            arguments.append(argument if "m" in names else wrapped)
        return ast.Call(self.visit(node.func), arguments, [])
