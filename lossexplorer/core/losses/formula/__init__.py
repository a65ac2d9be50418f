"""User-defined loss formulas: parsing, differentiation and validation."""
