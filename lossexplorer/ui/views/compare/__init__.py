"""The Compare view: metrics of models trained with different losses."""
