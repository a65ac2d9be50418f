"""The caption of the resampled fits."""

from lossexplorer.experiment.analysis.resampling import ResamplingResult


def describe_resampling(results: list[ResamplingResult]) -> str:
    """Describe the disagreement rates in `results`, which has one element for each loss."""
    first_result = results[0]
    sample_kind = "fresh" if first_result.is_from_distribution else "bootstrap"
    text = f"{len(first_result.final_frames)} {sample_kind} samples"
    if len(results) == 1:
        text += f": two fits disagree on {first_result.disagreement_rate:.1%} of points"
    else:
        rates = (f"{result.loss.display_name} {result.disagreement_rate:.1%}" for result in results)
        text += f" disagree: {', '.join(rates)}"
    no_boundary_count = sum(
        not frame.has_boundary for result in results for frame in result.final_frames
    )
    if no_boundary_count:
        text += f"; no boundary in {no_boundary_count}"
    return text
