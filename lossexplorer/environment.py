"""Environment variables that our own processes set before they import numpy or pyqtgraph."""

import os


def configure_libraries() -> None:
    # The matrices have few columns, so additional BLAS threads only add synchronization.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # pyqtgraph would otherwise load the Qt binding that the user configured for another program.
    os.environ["PYQTGRAPH_QT_LIB"] = "PySide6"
