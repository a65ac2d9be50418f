"""`python -m lossexplorer`."""

import os
import sys
from contextlib import suppress
from importlib import import_module

# `python -m` puts the working directory first, where a user's csv.py would shadow the library's.
with suppress(FileNotFoundError):  # the working directory has been deleted
    if sys.path[0] == os.getcwd() and not getattr(sys, "frozen", False):
        sys.path.append(sys.path.pop(0))

sys.exit(import_module("lossexplorer.cli").main())
