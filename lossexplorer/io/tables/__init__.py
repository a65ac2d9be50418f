"""Parse table files and pasted text into labeled data sets."""
