"""A confidence interval for the balanced accuracy, where images come in groups."""

import numpy as np

_Z = 1.959964  # for 95%
_PRIOR_GROUPS = 4


def balanced_accuracy_interval(
    truth: np.ndarray, correct: np.ndarray, groups: np.ndarray, held_out: bool = False
) -> tuple[float, float]:
    """A 95% interval: the widest of three, since each alone can be too narrow.

    Wilson's for the mean misses errors that lie in a few small classes. The classes' own Wilson
    margins, added in squares, shrink too fast over very many small classes. Both miss what the
    classes share within a group, such as a patient.
    """
    _, classes, counts = np.unique(truth, return_inverse=True, return_counts=True)
    recalls = np.bincount(classes, correct) / counts
    mean = recalls.mean()
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(counts)[:-1])
    sizes = np.array([_effective_size(correct[own], groups[own]) for own in members])
    # Held-out answers are not independent: each image helps to answer for the others. At chance
    # level that doubles the variance.
    inflation = 1 + min(1, (1 - mean) / max(0.5, 1 - 1 / len(counts))) * held_out
    sizes /= inflation
    pooled = _wilson_margins(mean, len(sizes) / (1 / sizes).mean())
    combined = np.linalg.norm(_wilson_margins(recalls, sizes), axis=1) / len(sizes)
    below, above = np.maximum(pooled, combined)
    if len(np.unique(groups * len(counts) + classes)) > len(np.unique(groups)):
        pulls = np.bincount(groups, (correct - recalls[classes]) / counts[classes]) / len(counts)
        below, above = np.maximum((below, above), _Z * np.sqrt(inflation * pulls @ pulls))
    return max(0.0, float(mean - below)), min(1.0, float(mean + above))


def _effective_size(correct: np.ndarray, groups: np.ndarray) -> float:
    """How many independent answers these are worth, by the design effect (Kish, 1965).

    Until the answers show otherwise, a group is taken to be right or wrong as a whole.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    worst, misses = sizes @ sizes / len(correct), correct - correct.mean()
    if not misses.any():
        return len(correct) / float(worst)
    seen = np.clip((np.bincount(groups, misses) ** 2).sum() / (misses @ misses), 1, worst)
    evidence = min(len(np.unique(groups[correct == outcome])) for outcome in (True, False)) - 1
    return len(correct) / float(np.average([seen, worst], weights=[evidence, _PRIOR_GROUPS]))


def _wilson_margins(share: np.ndarray, count: np.ndarray) -> np.ndarray:
    """How far Wilson's interval reaches below and above `share`."""
    extra = _Z**2 / count
    reach, shift = np.sqrt(extra * share * (1 - share) + extra**2 / 4), extra * (0.5 - share)
    return np.array([reach - shift, reach + shift]).clip(min=0) / (1 + extra)
