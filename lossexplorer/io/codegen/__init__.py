"""Generate Python scripts that reproduce a fit."""
