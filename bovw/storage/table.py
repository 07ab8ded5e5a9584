"""The classes that a saved file can name. Loading builds these and nothing else.

The keys are part of the file format: once released, they stay, even if the class moves. A class is
imported only when a file names it.

Files of every release must keep opening, and `tests/storage/kept/` holds some from each. So:

- A new class declares its `saved` (see `Saved`), gets a line here, and gets an object in
  `tests/storage/make_kept_files.py`.
- A new parameter has a default that behaves as before, because older files take the default.
- A new learned attribute is listed as `optional`, and the class works without it.
- Any other change to a class's state raises `FORMAT_VERSION`, and the class's `upgrade_saved`
  converts older files.
- For a release, run `python tests/storage/make_kept_files.py` and commit the new folder.
"""

TYPES = {
    "sift": "bovw.features:SIFT",
    "orb": "bovw.features:ORB",
    "dense_sift": "bovw.features:DenseSIFT",
    "precomputed": "bovw.features:Precomputed",
    "vocabulary": "bovw.vocabulary:Vocabulary",
    "alignment": "bovw.vocabulary.alignment:Alignment",
    "vocabulary_set": "bovw.vocabulary:VocabularySet",
    "bag_of_words": "bovw.encoding:BagOfWords",
    "encoder_union": "bovw.encoding:EncoderUnion",
    "dense_patches": "bovw.features:DensePatches",
    "vlad": "bovw.encoding:VLAD",
    "fisher_vector": "bovw.encoding:FisherVector",
    "max_pooling": "bovw.encoding:MaxPooling",
    "outliers": "bovw.encoding:Outliers",
    "revisions": "bovw.encoding.selection:Revisions",
    "tf_idf": "bovw.encoding:TfIdf",
    "knn": "bovw.classifiers:KNN",
    "naive_bayes": "bovw.classifiers:NaiveBayes",
    "linear": "bovw.classifiers:LinearClassifier",
    "fingerprints": "bovw._groups:Fingerprints",
    "knn_whitening": "bovw.classifiers.knn.whitening:Whitening",
    "held_out": "bovw.classifiers:HeldOut",
    "operating_point": "bovw.classifiers:OperatingPoint",
    "novelty": "bovw.features.novelty:Novelty",
    "intensity": "bovw.images:Intensity",
    "pixels": "bovw.features:Pixels",
    "augmented": "bovw.classifiers:Augmented",
    "flip": "bovw.images.operations:Flip",
    "zoom": "bovw.images.operations:ZoomIn",
    "quarter_turn": "bovw.images.operations:QuarterTurn",
    "rotate": "bovw.images.operations:Rotate",
    "random_crop": "bovw.images.operations:RandomCrop",
    "color_jitter": "bovw.images.operations:ColorJitter",
    "ten_crop": "bovw.images.views:TenCrop",
    "image_index": "bovw.retrieval:ImageIndex",
    "index_contents": "bovw.retrieval.contents:Contents",
    "index_quantiser": "bovw.retrieval.quantiser:Quantiser",
    "index_postings": "bovw.retrieval.inverted:InvertedFile",
    "index_runs": "bovw.retrieval.layout:Runs",
    "pipeline": "sklearn.pipeline:Pipeline",
    "feature_union": "sklearn.pipeline:FeatureUnion",
    "multinomial_nb": "sklearn.naive_bayes:MultinomialNB",
    "standard_scaler": "sklearn.preprocessing:StandardScaler",
    "pca": "sklearn.decomposition:PCA",
}

# What a file is called that holds one of these at its top. Any other holds a "model".
KINDS = {"vocabulary": "vocabulary", "vocabulary_set": "vocabulary", "image_index": "index"}
