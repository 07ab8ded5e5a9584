"""Printing the scores of `bovw train` and `bovw evaluate`."""

from math import isfinite
from typing import TYPE_CHECKING, Any

from bovw.cli.output import counted, print_table, say

if TYPE_CHECKING:
    from bovw.evaluation import Evaluation

_CONFUSIONS_SHOWN = 5
_WEAKEST_SHOWN = 3
_ESTIMATED = [
    "balanced_accuracy",
    "balanced_accuracy_interval",
    "groups",
    "images",
    "accuracy",
    "auroc",
    "calibration_error",
    "per_class",
    "confusions",
]


def print_evaluation(result: "Evaluation") -> None:
    """The scores on a test set."""
    print_table(_headlines(result))
    say()
    scores = [
        [score.label, score.images, *(f"{share:.1%}" for share in score[2:])]
        for score in result.per_class
    ]
    print_table(scores, ["class", "images", "recall", "precision", "F1"])
    if result.confusions:
        say()
        print_table(result.confusions[:_CONFUSIONS_SHOWN], ["class", "taken for", "images"])


def print_estimate(model: Any, result: "Evaluation") -> None:
    """The held-out scores, and the price of any target."""
    facts = estimate_facts(model, result)
    images = counted(facts["training_images"], "image")
    say(f"Held-out balanced accuracy: {result.balanced_accuracy:.1%} ({_interval(result)})")
    is_sample = facts["images"] < facts["training_images"]
    scored = f" Of the images, {facts['images']:,} were scored." * is_sample
    say(f"The {images} form {counted(facts['groups'], 'group')}, each held out as a whole.{scored}")
    ranked = sorted(result.per_class, key=lambda score: score.recall)[:_WEAKEST_SHOWN]
    if weakest := [f"{one.label} {one.recall:.1%}" for one in ranked if one.recall < 1]:
        say(f"Weakest classes, by recall: {', '.join(weakest)}")
    if "target_recall" in facts and result.auroc is not None:
        say(f"Held-out AUROC, which no target changes: {result.auroc:.3f}")
    for price in facts.get("target_recall", ()):
        if price["recall"] is not None:
            say(
                f"Target recall {price['target']:.1%} for {price['label']}: {price['recall']:.1%} "
                f"were caught, at the price of {price['false_alarms']:.1%} false alarms."
            )
    if price := facts.get("max_error"):
        wrong = f", and {price['error']:.1%} of those are wrong" if price["answered"] else ""
        say(
            f"Maximum error {price['target']:.1%}: {price['answered']:.1%} of the images are "
            f"still answered{wrong}."
        )


def estimate_facts(model: Any, result: "Evaluation | None") -> dict[str, Any]:
    """The same, for JSON. The scores are None where the data allow no estimate."""
    from bovw._structure import augmentation, steps

    classifier = steps(model)[-1]
    held = getattr(augmentation(model) or classifier, "held_out_", None)
    scores = result.to_dict() if result else {}
    facts = {key: scores.get(key) for key in _ESTIMATED}
    if held is not None:
        facts |= {"training_images": len(held.groups), "groups": int(held.groups.max()) + 1}
    return facts | prices(classifier, result)


def prices(classifier: Any, result: "Evaluation | None") -> dict[str, Any]:
    """Each target of the classifier, with what it cost on the held-out images."""
    point = result.operating_point if result else getattr(classifier, "operating_point_", None)
    classes = classifier.classes_.tolist()
    facts: dict[str, Any] = {}
    if point and classifier.target_recall:
        facts["target_recall"] = [
            {
                "label": label,
                "target": share,
                "recall": _number(point.recall[classes.index(label)]),
                "false_alarms": _number(point.false_alarms[classes.index(label)]),
            }
            for label, share in classifier.target_recall.items()
        ]
    if point and classifier.max_error is not None:
        cost = {"answered": point.answered, "error": _number(point.error)}
        facts["max_error"] = {"target": classifier.max_error} | cost
    return facts


def _number(value: float) -> float | None:
    return float(value) if isfinite(value) else None


def _interval(result: "Evaluation") -> str:
    return "95% interval {:.1%} to {:.1%}".format(*result.balanced_accuracy_interval)


def _headlines(result: "Evaluation") -> list[tuple[str, object, str]]:
    seen, gap, new = result.seen_in_training, result.calibration_error, result.on_new_images
    without = ""
    if seen is not None and seen.any() and new:
        without = f"without them, balanced accuracy {new.balanced_accuracy:.1%}"
    on_ok = "" if result.accuracy_on_ok is None else f"accuracy {result.accuracy_on_ok:.1%}"
    return [
        ("images", len(result.images), f"in {counted(result.n_groups, 'group')}"),
        ("accuracy", f"{result.accuracy:.1%}", ""),
        ("balanced accuracy", f"{result.balanced_accuracy:.1%}", _interval(result)),
        *([] if result.auroc is None else [("AUROC", result.auroc, "")]),
        ("calibration error", "unknown" if gap is None else f"{gap:.1%}", ""),
        ("seen in training", "unknown" if seen is None else int(seen.sum()), without),
        ("with an unseen label", sum(result.unseen_labels.values()), ""),
        *((name, count, on_ok * (name == "ok")) for name, count in result.status_counts.items()),
    ]
