"""Listing a data set: class folders, label files and the drawn demo set."""

from bovw.datasets.dataset import Dataset
from bovw.datasets.listing import find_images, load_dataset, read_dataset

__all__ = ["Dataset", "find_images", "load_dataset", "read_dataset"]
