"""Extensions to pyqtgraph: a themed PlotWidget, and items for points, boundaries and margins."""
