"""Look up a column by name or by 1-based number."""

from collections.abc import Callable, Sequence


def find_column_indices(
    query: str,
    names: Sequence[str],
    *,
    normalize: Callable[[str], str],
    number_text: str | None,
    numbers: Sequence[int] | None = None,
) -> list[int]:
    """Return the indices of the `names` that equal `query` after `normalize`.

    Exact matches take precedence. If no name matches, return the index of the column whose number
    is `number_text`; None disables this fallback. `numbers` defaults to 1, 2, 3 and so on.
    """
    normalized_query = normalize(query)
    matches = [index for index, name in enumerate(names) if normalize(name) == normalized_query]
    exact_matches = [index for index in matches if names[index] == query.strip()]
    column_numbers = range(1, len(names) + 1) if numbers is None else numbers
    return (
        exact_matches
        or matches
        or [index for index, number in enumerate(column_numbers) if str(number) == number_text]
    )
