"""Scene-15 from files to labels, beside the peers."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

from benchmarks.contest import (
    DINO,
    NETWORKS,
    RESNET,
    Result,
    accuracy_if_quick,
    is_ours,
    race,
    title,
)
from benchmarks.harness import ROOT, percent, table

PLOT = ROOT / "docs" / "images" / "accuracy_and_time.png"

# Rivals run one after the other, so that a slow spell of the machine is likely to fall on both.
CONTENDERS = [
    *NETWORKS.keys() & {RESNET},
    "accurate",
    "fast",
    "VLFeat Fisher vector",
    "dense linear",
    "dense nb",
    "dense knn",
    "VLFeat pyramid",
    "classic knn",
    "Tutorial recipe",
]
RIVALS = [
    ("accurate", RESNET),
    ("accurate", "VLFeat Fisher vector"),
    ("fast", "accurate"),
    ("fast", "VLFeat Fisher vector"),
    ("dense knn", "VLFeat pyramid"),
    ("classic knn", "Tutorial recipe"),
]
DINO_TIMED_ON_ONE_IN = 20


def measure(data: Path) -> str:
    folder = data / "scene15"
    results = {name: race(name, folder) for name in CONTENDERS}
    if DINO in NETWORKS:
        results[DINO] = _extrapolated(DINO, folder, DINO_TIMED_ON_ONE_IN)
    _plot({name: result for name, result in results.items() if result.accuracy is not None})
    header = ["Pipeline", "Accuracy", "Time", "Peak memory", "Calibration error", "Mistake AUROC"]
    ratios = [
        [title(ours), title(rival), f"{results[rival].seconds / results[ours].seconds:.2f}×"]
        for ours, rival in RIVALS
        if rival in results
    ]
    return "\n\n".join(
        [
            table(header, (_row(name, result) for name, result in results.items())),
            table(["bovw", "Beside", "Its time over ours"], ratios),
        ]
    )


def _extrapolated(name: str, folder: Path, every: int) -> Result:
    """A network takes the same time for each image, so a sample tells the time for all."""
    sample = race(name, folder, every)
    return sample._replace(seconds=every * sample.seconds, accuracy=accuracy_if_quick(name, folder))


def _row(name: str, result: Result) -> list[str]:
    def cell(value: float | None, style: str) -> str:
        return "" if value is None else format(value, style)

    return [
        title(name),
        percent(result.accuracy),
        f"about {result.seconds:.0f} s" if name == DINO else f"{result.seconds:.1f} s",
        f"{result.gigabytes:.1f} GB",
        cell(result.calibration_error, ".3f"),
        cell(result.auroc, ".2f"),
    ]


def _plot(results: dict[str, Result]) -> None:
    figure = Figure((8, 4.6), dpi=110, layout="constrained")
    ax = figure.subplots()
    for name, result in results.items():
        color, marker = ("#1f6fb2", "o") if is_ours(name) else ("#777777", "s")
        point = result.seconds, result.accuracy
        ax.plot(*point, marker, color=color)
        on_the_right = not is_ours(name) or name.endswith("knn")  # clear of naive Bayes beside it
        side = {"xytext": (6, 0)} if on_the_right else {"xytext": (-6, 0), "ha": "right"}
        ax.annotate(name, point, textcoords="offset points", va="center", color=color, **side)
    times = [result.seconds for result in results.values()]
    ax.set(xscale="log", xticks=[1, 2, 5, 10, 20, 50, 100, 200, 500])
    ax.set_xlim(min(times) / 2.5, max(times) * 2.5)  # room for the names
    ax.set(xlabel="Seconds from files to labels", ylabel="Mean per-class accuracy")
    ax.set_title("Scene-15: bovw (blue) and its peers (grey)")
    ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(alpha=0.25)
    figure.savefig(PLOT)
