"""From rows to labels and probabilities.

A classifier chooses its settings and its confidence by scoring training rows as if they were new.
No image is encoded again, and a class with a single object can be learned but not held out.

- `KNN` passes over the row's own fold, one of up to 20. With `n_components` there are 5 or 10,
  and each is whitened without its labels. The other folds choose its k.
- `NaiveBayes` takes the counts of the row's fold, one of up to 20, out of the classes.
- `LinearClassifier` leaves the row's group out in closed form, also from the shift of b. Conjugate
  gradients set aside an eighth of the rows, about 2,000 at most, until the last fit.

The score that calibration divides by the temperature is the log posterior for naive Bayes, and
Wx + b for the linear classifier. For KNN it is the logarithm of a class's share of the 60 nearest
rows, of which the nearer count for more. The winner of the vote stays ahead, but gets nearly even
odds if so small a lead was of no use on held-out rows.

The held-out accuracy counts one extra hit and one extra guess, so 20 objects without a mistake give
high confidence, not certainty. If nothing can be held out, the confidence on the training rows is
set halfway between chance and 1. A classifier that balances its classes gives probabilities for
equally common classes. Confidence tells right from wrong less well where a model is mostly wrong.

With calibration, an empty row gets even odds unless most of one class was blank in training.
Without it, the row gets the class priors, though `KNN` and `LinearClassifier` go by the labels of
any empty training rows. Under "cosine" and "hellinger", a query that shares no word with any
training row is treated alike.
"""

from bovw.classifiers.augmented import Augmented
from bovw.classifiers.held_out import HeldOut
from bovw.classifiers.knn import KNN
from bovw.classifiers.linear import LinearClassifier
from bovw.classifiers.naive_bayes import NaiveBayes
from bovw.classifiers.operating_point import OperatingPoint

__all__ = ["KNN", "Augmented", "HeldOut", "LinearClassifier", "NaiveBayes", "OperatingPoint"]
