"""Classification metrics: confusion counts, ROC analysis and calibration."""
