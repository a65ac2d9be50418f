"""The plot of loss against margin, and its tools."""
