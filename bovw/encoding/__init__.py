"""From visual words to one row an image."""

from bovw.encoding.bag_of_words import BagOfWords
from bovw.encoding.base import Encoder
from bovw.encoding.fisher import FisherVector
from bovw.encoding.max_pooling import MaxPooling
from bovw.encoding.outliers import Outliers
from bovw.encoding.streaming import Evidence, StreamingEncoder
from bovw.encoding.tfidf import TfIdf
from bovw.encoding.union import EncoderUnion
from bovw.encoding.vlad import VLAD

__all__ = [
    "VLAD",
    "BagOfWords",
    "Encoder",
    "EncoderUnion",
    "Evidence",
    "FisherVector",
    "MaxPooling",
    "Outliers",
    "StreamingEncoder",
    "TfIdf",
]
