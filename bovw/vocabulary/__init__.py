"""From local features to visual words."""

from bovw.vocabulary.affine import Affine
from bovw.vocabulary.kmeans import learn_centres, nearest_centres
from bovw.vocabulary.learning import VocabularyLearner
from bovw.vocabulary.sampling import sample_descriptors
from bovw.vocabulary.sets import VocabularySet
from bovw.vocabulary.vocabulary import Vocabulary

__all__ = [
    "Affine",
    "Vocabulary",
    "VocabularyLearner",
    "VocabularySet",
    "learn_centres",
    "nearest_centres",
    "sample_descriptors",
]
