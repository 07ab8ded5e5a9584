"""Finding the same object or place in a collection of images.

1. Words (`quantiser`). Descriptors are centred, half whitened, randomly rotated and scaled to unit
   length. To learn n words quickly, k-means makes √n / 2 cells and then splits each into words. An
   indexed descriptor takes the nearest word in its two nearest cells, and a query's also takes the
   three nearest words in four cells. There is one word per 20 descriptors. Until there are 16,384
   words, the index keeps the descriptors (45 MB at most) and learns again whenever they double.
2. Scoring (`inverted`). An inverted file lists each word's images, so a query touches only those
   that share its words. An image's residuals in a word are summed and kept as 128 signs. Two images
   score the cube of their agreement, weighted by log((images + 1) / images with the word).
3. Overlays (`overlays`). If two or more of the most similar images repeat a part of the query's
   margin, or one line across it, and share nothing else with it, that part is left out and the
   query is scored again. The margin is the top and bottom quarters and the outer eighth of each
   side.
4. Verification (`verification`). Keypoints are paired by word and by 64 signs. Pairs that roughly
   share a shift, zoom and turn go to OpenCV's RANSAC, which fits a homography. An inlier must fit
   it in position, size and angle, and each spot counts once.
"""

from bovw.retrieval.index import ImageIndex
from bovw.retrieval.ranking import Match
from bovw.retrieval.updates import Changes

__all__ = ["Changes", "ImageIndex", "Match"]
