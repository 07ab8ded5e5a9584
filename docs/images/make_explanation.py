"""Draw explanation.png, beside this file, from the demo set."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from PIL import Image

import bovw
from bovw.plots import plot_explanation

QUERY = "test/snail/snail_011.png"

with TemporaryDirectory() as folder:
    root = bovw.make_demo_dataset(folder)
    paths, labels = bovw.load_dataset(root / "train")
    model = bovw.make_model("dense").fit(paths, labels)
    explanation = bovw.explain(model, root / QUERY, training_images=paths)
    plot_explanation(explanation, Figure()).savefig(drawn := io.BytesIO(), dpi=90)

output = Path(__file__).with_name("explanation.png")
picture = Image.open(drawn).convert("RGB")
palette = picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3)
picture.quantize(palette=palette).save(output, optimize=True)  # dithered, at half the size
print(f"{output.name}: {output.stat().st_size // 1000} kB")
