"""The types that a saved file can hold. Loading builds these and nothing else.

To add a type, add an entry. The keys, and the names of parameters and learned values, are part of
the file format: once released, they stay. A class may move; then only its `source` changes.
"""

import inspect
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Storable:
    """How one class is stored. Lists of names are separated by spaces.

    Attributes
    ----------
    source : "module:Class"
        Imported only when a file names it.
    learned : names
        The attributes that a fitted object has. The file calls `idf_` "idf"; write "idf=weights_"
        if the attribute is renamed.
    optional : names
        Learned attributes that may be absent, among them any that older files lack.
    parameters : names or None
        None means all that the constructor takes. Other libraries' parameters come and go, so
        their entries list the lasting ones that bear on results.
    kind : "model", "vocabulary" or "index"
        What a file is called that holds this at its top.
    """

    source: str
    learned: str = ""
    optional: str = ""
    parameters: str | None = None
    kind: str = "model"

    def resolve(self) -> Any:
        return resolve_name(self.source)

    def parameter_names(self) -> list[str]:
        if self.parameters is None:
            return list(inspect.signature(self.resolve()).parameters)
        return self.parameters.split()

    def attributes(self, *, optional: bool = True) -> dict[str, str]:
        """The attribute that each of the file's learned values goes to."""
        names = f"{self.learned} {self.optional * optional}".split()
        return {name.split("=")[0].strip("_"): name.split("=")[-1] for name in names}


_COLUMNS = "feature_names_in_"
_BAYES = "classes_ class_count_ class_log_prior_ feature_count_ feature_log_prob_ n_features_in_"

TYPES = {
    "sift": Storable("bovw.features:SIFT"),
    "dense_sift": Storable("bovw.features:DenseSIFT"),
    "precomputed": Storable("bovw.features:Precomputed"),
    "vocabulary": Storable("bovw.vocabulary:Vocabulary", kind="vocabulary"),
    "vocabulary_set": Storable("bovw.vocabulary:VocabularySet", kind="vocabulary"),
    "bag_of_words": Storable("bovw.encoding:BagOfWords", "vocabulary_"),
    "encoder_union": Storable("bovw.encoding:EncoderUnion", "encoders_ weights_"),
    "dense_patches": Storable("bovw.features:DensePatches"),
    "vlad": Storable("bovw.encoding:VLAD", "vocabulary_"),
    "fisher_vector": Storable("bovw.encoding:FisherVector", "vocabulary_"),
    "tf_idf": Storable("bovw.encoding:TfIdf", "idf_ length_ n_features_in_", _COLUMNS),
    "knn": Storable(
        "bovw.classifiers:KNN",
        "classes_ class_prior_ rows_ row_columns_ row_starts_ labels_ lengths_ temperature_ "
        "n_neighbors_ stretch_ cue_range_ cue_weights_ n_features_in_",
        _COLUMNS,
    ),
    "naive_bayes": Storable("bovw.classifiers:NaiveBayes", f"{_BAYES} temperature_", _COLUMNS),
    "linear": Storable(
        "bovw.classifiers:LinearClassifier",
        "classes_ coef_ intercept_ alpha_ empty_proba_ temperature_ n_features_in_",
        _COLUMNS,
    ),
    "pixels": Storable("bovw.features:Pixels", "image_shape_"),
    "augmented": Storable("bovw.classifiers:Augmented", "estimator_"),
    "flip": Storable("bovw.images.operations:Flip"),
    "zoom": Storable("bovw.images.operations:ZoomIn"),
    "quarter_turn": Storable("bovw.images.operations:QuarterTurn"),
    "rotate": Storable("bovw.images.operations:Rotate"),
    "random_crop": Storable("bovw.images.operations:RandomCrop"),
    "color_jitter": Storable("bovw.images.operations:ColorJitter"),
    "ten_crop": Storable("bovw.images.views:TenCrop"),
    "image_index": Storable(
        "bovw.retrieval:ImageIndex", "extractor_ contents_ next_number_", kind="index"
    ),
    "index_contents": Storable("bovw.retrieval.contents:Contents"),
    "index_quantiser": Storable("bovw.retrieval.quantiser:Quantiser"),
    "index_postings": Storable("bovw.retrieval.inverted:InvertedFile"),
    "index_runs": Storable("bovw.retrieval.layout:Runs"),
    "pipeline": Storable("sklearn.pipeline:Pipeline", parameters="steps"),
    "feature_union": Storable(
        "sklearn.pipeline:FeatureUnion",
        parameters="transformer_list transformer_weights verbose_feature_names_out",
    ),
    "multinomial_nb": Storable(
        "sklearn.naive_bayes:MultinomialNB",
        _BAYES,
        _COLUMNS,
        parameters="alpha force_alpha fit_prior class_prior",
    ),
    "standard_scaler": Storable(
        "sklearn.preprocessing:StandardScaler",
        "mean_ var_ scale_ n_samples_seen_ n_features_in_",
        _COLUMNS,
        parameters="copy with_mean with_std",
    ),
    "pca": Storable(
        "sklearn.decomposition:PCA",
        "components_ mean_ explained_variance_ explained_variance_ratio_ singular_values_ "
        "noise_variance_ n_components_ n_samples_ n_features_in_",
        _COLUMNS,
        parameters="n_components copy whiten svd_solver tol iterated_power n_oversamples "
        "power_iteration_normalizer random_state",
    ),
}


def stored_name(value: object) -> str | None:
    """The key for exactly this class. A subclass has none: it would come back as its parent."""
    for name, entry in TYPES.items():
        if entry.source.endswith(f":{type(value).__name__}") and entry.resolve() is type(value):
            return name
    return None
