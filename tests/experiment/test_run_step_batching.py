"""Computing several optimizer steps in one batch."""

from lossexplorer.experiment.run import Run


def test_batched_steps_match_single_steps(make_scene):
    run = Run(make_scene(optimizer="gd"))
    batched_frame = run.try_compute_next_frame(run.initial_state, 8)
    for _ in range(8):
        run.advance_step()
    assert batched_frame.state.step == 8
    assert batched_frame.theta.tolist() == run.latest_frame.theta.tolist()
