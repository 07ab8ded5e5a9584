"""Scene-15 from files to labels, beside the peers."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from benchmarks.contest import NETWORK, PEERS, Result, run, title
from benchmarks.harness import table

PLOT = Path(__file__).parents[1] / "docs" / "images" / "accuracy_and_time.png"

CONTENDERS = [
    "pixels",
    "OpenCV SIFT alone",
    "Tutorial recipe, KNN",
    "Tutorial recipe, naive Bayes",
    "classic knn",
    "classic nb",
    "classic linear",
    "VLFeat pyramid",
    "dense knn",
    "dense nb",
    "dense linear",
    "VLFeat Fisher vector",
    "fast",
    "accurate",
    *NETWORK,
]
RIVALS = [
    ("classic knn", "OpenCV SIFT alone"),
    ("dense knn", "Tutorial recipe, KNN"),
    ("dense knn", "VLFeat pyramid"),
    ("fast", "VLFeat Fisher vector"),
    ("accurate", "VLFeat Fisher vector"),
    *(("accurate", name) for name in NETWORK),
]


def measure(data: Path) -> str:
    results = {name: run(name, data / "scene15") for name in CONTENDERS}
    _plot({name: result for name, result in results.items() if (result.accuracy or 0) > 0.3})
    header = ["Pipeline", "Accuracy", "Time", "Peak memory", "Calibration error", "Mistake AUROC"]
    ratios = [
        [title(ours), peer, f"{results[peer].seconds / results[ours].seconds:.2f}×"]
        for ours, peer in RIVALS
    ]
    return "\n\n".join(
        [
            table(header, (_row(name, result) for name, result in results.items())),
            table(["bovw", "Peer", "The peer's time over ours"], ratios),
        ]
    )


def _row(name: str, result: Result) -> list[str]:
    def cell(value: float | None, style: str) -> str:
        return "" if value is None else format(value, style)

    return [
        title(name),
        cell(result.accuracy, ".1%"),
        f"{result.seconds:.1f} s",
        f"{result.gigabytes:.1f} GB",
        cell(result.calibration_error, ".3f"),
        cell(result.auroc, ".2f"),
    ]


def _plot(results: dict[str, Result]) -> None:
    figure = Figure((8, 4.6), dpi=110, layout="constrained")
    ax = figure.subplots()
    for name, result in results.items():
        color, marker = ("#777777", "s") if name in PEERS else ("#1f6fb2", "o")
        point = result.seconds, result.accuracy
        ax.plot(*point, marker, color=color)
        on_the_right = name in PEERS or name.endswith("knn")  # clear of naive Bayes beside it
        side = {"xytext": (6, 0)} if on_the_right else {"xytext": (-6, 0), "ha": "right"}
        ax.annotate(name, point, textcoords="offset points", va="center", color=color, **side)
    ax.set(xscale="log", xlim=(1.5, 300), xticks=[2, 5, 10, 20, 50, 100])
    ax.set(xlabel="Seconds from files to labels", ylabel="Mean per-class accuracy")
    ax.set_title("Scene-15: bovw (blue) and its peers (grey)")
    ax.xaxis.set_major_formatter(ScalarFormatter())
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(alpha=0.25)
    figure.savefig(PLOT)
