"""Listing a data set: class folders, label files and the drawn demo set."""

from bovw.datasets.listing import find_images, load_dataset

__all__ = ["find_images", "load_dataset"]
