"""From local features to visual words."""

from bovw.vocabulary.affine import Affine
from bovw.vocabulary.kmeans import learn_centres, nearest_centres
from bovw.vocabulary.learning import learn_vocabulary
from bovw.vocabulary.sampling import sample_descriptors
from bovw.vocabulary.vocabulary import Vocabulary, VocabularySet

__all__ = [
    "Affine",
    "Vocabulary",
    "VocabularySet",
    "learn_centres",
    "learn_vocabulary",
    "nearest_centres",
    "sample_descriptors",
]
