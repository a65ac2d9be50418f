"""File input and output: scenes, lessons, tables, exports and generated scripts."""
