"""The data canvas: points, decision boundary and editing tools."""
