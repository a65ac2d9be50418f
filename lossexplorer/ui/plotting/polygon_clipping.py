"""Clipping of a convex polygon to a half-plane (Sutherland and Hodgman, 1974)."""

from lossexplorer.ui.plotting.view_transform import ViewTransform

# Pixel x, pixel y, and the label of the edge that starts at this vertex.
type Vertex = tuple[float, float, int]

VIEW_EDGE_LABEL = -1


def build_view_polygon(transform: ViewTransform) -> list[Vertex]:
    """Return the corners of the view, clockwise from the top left."""
    return [
        (transform.left, transform.top, VIEW_EDGE_LABEL),
        (transform.right, transform.top, VIEW_EDGE_LABEL),
        (transform.right, transform.bottom, VIEW_EDGE_LABEL),
        (transform.left, transform.bottom, VIEW_EDGE_LABEL),
    ]


def clip_to_half_plane(
    polygon: list[Vertex], values: list[float], level: float, edge_label: int, *, inclusive: bool
) -> tuple[list[Vertex], list[tuple[float, float]]]:
    """Clip `polygon` to where an affine function exceeds `level`, or equals it if `inclusive`.

    `values` holds the function's value at each vertex. The new edge gets `edge_label`. Return the
    clipped polygon and the points where the edges of `polygon` cross `level`, in vertex order.
    """
    clipped = []
    crossings = []
    for index, (x, y, label) in enumerate(polygon):
        next_index = (index + 1) % len(polygon)
        value = values[index]
        next_value = values[next_index]
        is_inside = value >= level if inclusive else value > level
        is_next_inside = next_value >= level if inclusive else next_value > level
        if is_inside:
            clipped.append((x, y, label))
        if is_inside != is_next_inside:
            next_x, next_y, _ = polygon[next_index]
            fraction = (level - value) / (next_value - value)
            crossing = (x + fraction * (next_x - x), y + fraction * (next_y - y))
            crossings.append(crossing)
            clipped.append((*crossing, edge_label if is_inside else label))
    return clipped, crossings
