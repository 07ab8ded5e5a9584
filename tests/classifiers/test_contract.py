"""What all three classifiers promise."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from bovw.classifiers import KNN, LinearClassifier, NaiveBayes


@parametrize_with_checks(
    [KNN(), KNN(3, "chi2", calibrate=True), NaiveBayes(), LinearClassifier(calibrate=True)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
