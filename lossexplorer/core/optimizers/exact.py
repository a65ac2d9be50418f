"""The `exact` optimizer: one jump to the final solution."""

from copy import replace

from lossexplorer.core.optimizers.base import OptimizationProblem, OptimizerState, StepFunction
from lossexplorer.core.optimizers.schedule import StepSchedule
from lossexplorer.core.optimizers.trace import JumpTarget, JumpTrace


def jump_to_reference_solution(
    problem: OptimizationProblem, state: OptimizerState
) -> OptimizerState:
    reference = problem.get_reference_solution()
    jump = JumpTrace(reference.theta, JumpTarget.FINAL_SOLUTION)
    return state.with_jump(jump, status=reference.status)


def jump_to_final_iterate(
    take_step: StepFunction, problem: OptimizationProblem, state: OptimizerState
) -> OptimizerState:
    """Iterate `take_step` from the initial θ until it terminates, and jump to the result.

    This serves a method whose result depends on its path, such as the perceptron.
    """
    problem = replace(problem, schedule=StepSchedule.STANDARD)
    iterate = OptimizerState(problem.get_initial_theta())
    while iterate.status is None:
        iterate = take_step(problem, iterate)
    jump = JumpTrace(iterate.theta, JumpTarget.FINAL_SOLUTION)
    return state.with_jump(jump, status=iterate.status)
