"""The real-world data sets that are bundled with the app."""

from dataclasses import dataclass
from pathlib import Path

from lossexplorer.experiment.scene import Scene
from lossexplorer.io.bundled_resources import get_resource_path
lazy from lossexplorer.io.tables.dataset_extraction import extract_dataset
lazy from lossexplorer.io.tables.reader import read_table


@dataclass(frozen=True)
class BundledDataset:
    title: str
    description: str
    attribution: str
    file_name: str
    former_title: str | None = None  # as stored in scene files from earlier releases

    @property
    def path(self) -> Path:
        return get_resource_path("data") / self.file_name


BUNDLED_DATASETS = frozendict(
    {
        "penguins": BundledDataset(
            "Palmer penguins",
            "Three species of penguin, by the lengths of their bills and flippers.",
            "Gorman, Williams and Fraser (2014), Palmer Station LTER. CC0.",
            "penguins.csv",
        ),
        "tumours": BundledDataset(
            "Breast tumors",
            "Benign and malignant tumors, by the size and texture of their cell nuclei. "
            "The classes overlap.",
            "Wolberg, Street and Mangasarian (1995), UCI Machine Learning Repository. CC BY 4.0.",
            "tumours.csv",
            former_title="Breast tumours",
        ),
    }
)


def find_bundled_dataset(title: str) -> BundledDataset | None:
    """Return the data set whose current or former title is `title`."""
    datasets = BUNDLED_DATASETS.values()
    return next(
        (dataset for dataset in datasets if title in (dataset.title, dataset.former_title)), None
    )


def open_bundled_dataset(name: str, template_scene: Scene) -> Scene:
    """Return a scene with the data set `name` and the settings of `template_scene`."""
    dataset = BUNDLED_DATASETS[name]
    return extract_dataset(read_table(dataset.path)).to_scene(template_scene, dataset.title)
