"""`lossexplorer fit`: train without importing Qt, and print the result."""

import argparse
import json

from lossexplorer.api.fitting import Fit
from lossexplorer.cli.input_loading import open_input


def run_fit_command(options: argparse.Namespace) -> int:
    fit = Fit(open_input(options).scene, threshold=options.threshold)
    print(json.dumps(fit.record) if options.json else fit)
    return 0
