"""Setting specifications apply to the CLI, the Python API and scene files."""

import json

import pytest

import lossexplorer
from lossexplorer.cli import main
from lossexplorer.core.errors import InputError
from lossexplorer.experiment.settings import SETTING_SPECS
from lossexplorer.io.loading import open_lossx_file


@pytest.mark.parametrize("name", [name for name, spec in SETTING_SPECS.items() if spec.bounds])
def test_numeric_setting_round_trips_and_rejects_out_of_range_value(name, tmp_path):
    path = tmp_path / "a.lossx"
    below_minimum = round(SETTING_SPECS[name].bounds[0]) - 1
    value = min(3, SETTING_SPECS[name].bounds[1])
    assert (
        main(["fit", "overlap", "--steps", "0", f"--{name}", str(value), "--save", str(path)]) == 0
    )
    assert getattr(open_lossx_file(path).scene.settings, name) == value
    assert main(["fit", "overlap", f"--{name}", str(below_minimum)]) == 2
    with pytest.raises(InputError, match=f"{name} must be a number from"):
        lossexplorer.fit("overlap", **{name: below_minimum})
    document = json.loads(path.read_bytes())
    document["scene"]["settings"][name] = below_minimum
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"{name} must be a number from"):
        open_lossx_file(path)


@pytest.mark.parametrize("name", [name for name, spec in SETTING_SPECS.items() if spec.get_choices])
def test_setting_help_lists_every_choice(name):
    assert all(choice in SETTING_SPECS[name].help for choice in SETTING_SPECS[name].get_choices())
