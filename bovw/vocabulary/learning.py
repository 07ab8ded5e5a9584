"""From a sample of descriptors to a vocabulary."""

from dataclasses import replace

import numpy as np

from bovw._runtime.threads import map_blocks, serial_libraries
from bovw.features import Extractor, LocalFeatures
from bovw.vocabulary.kmeans import fit_mixture, learn_centres, word_statistics
from bovw.vocabulary.projection import learn_projection
from bovw.vocabulary.vocabulary import Vocabulary

_PCA_SAMPLE = 30_000


def learn_vocabulary(
    extractor: Extractor,
    sample: LocalFeatures,
    n_words: int,
    seed: int,
    n_jobs: int | None = None,
    *,
    pca_dims: int | None = None,
    whiten: float = 0.0,
    center: bool = False,
    position: float = 0.0,
    kmeans: str = "minibatch",
    mixture: bool = False,
) -> Vocabulary:
    """Learn a projection and then words from a shuffled `sample`. See `Encoder`."""
    with serial_libraries:
        space = _learn_space(sample, pca_dims, whiten, center, position)
    points = np.vstack(map_blocks(lambda i: space.project(sample[i]), len(sample), 8192, n_jobs))
    centres = learn_centres(points, n_words, kmeans, seed, n_jobs)
    variances, priors = word_statistics(points, centres, n_jobs)
    if mixture and len(points) > 1:  # scikit-learn refuses a single point
        centres, variances, priors = fit_mixture(points, centres, variances, priors)
    settings = {
        "pca_dims": pca_dims,
        "whiten": whiten,
        "center": center,
        "position": position,
        "kmeans": kmeans,
        "mixture": mixture,
    }
    return replace(
        space,
        centres=centres,
        extractor=extractor,
        variances=variances,
        priors=priors,
        settings=settings,
    )


def _learn_space(
    sample: LocalFeatures, pca_dims: int | None, whiten: float, center: bool, position: float
) -> Vocabulary:
    """A vocabulary that projects as asked, and has one word, at the origin."""
    descriptors = sample.descriptors[:_PCA_SAMPLE]
    n_dims, mean, components, position_scale = pca_dims or descriptors.shape[1], None, None, 0.0
    if pca_dims or whiten or center:
        mean = descriptors.mean(axis=0, dtype=np.float64)
    if pca_dims or whiten:
        components = learn_projection(descriptors, n_dims, whiten)
    if position:
        points = descriptors if components is None else descriptors @ components.astype(np.float32)
        position_scale = position * (float(np.sqrt(points.var(axis=0).sum())) or 1)
        n_dims += 2
    origin = np.zeros((1, n_dims))
    return Vocabulary(origin, mean=mean, components=components, position_scale=position_scale)
