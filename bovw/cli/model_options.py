"""The options of `bovw train` that say which model to fit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.settings import apply_settings, parse_channels


@dataclass(frozen=True)
class ModelOptions:
    """A preset, and the changes to it."""

    preset: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="classic, dense, fast, accurate or pixels.",
            show_default="accurate, or dense with knn or nb",
        ),
    ] = None
    classifier: Annotated[
        str | None,
        Option(metavar="NAME", help="knn, nb or linear.", show_default="the preset's own"),
    ] = None
    vocabulary: Annotated[
        Path | None,
        Option(metavar="FILE", help="Use this vocabulary, and the preset that it was built for."),
    ] = None
    augment: Annotated[
        bool,
        Option(
            "--augment",
            help="Train on mirrored and zoomed copies too. --set operations=flip,crop chooses "
            "others.",
        ),
    ] = False
    test_views: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The views that vote in prediction: none, flip, flips, turns or ten-crop.",
        ),
    ] = None
    channels: options.Channels = None
    settings: options.Settings = None
    seed: options.Seed = 0

    def build(self) -> tuple[str, Any]:
        """The name of the preset, and the unfitted model."""
        preset = self.preset or self._implied_preset()
        model = self._model(preset)
        try:
            apply_settings(model, self.settings)
        except BovwError as error:
            if preset != "dense" and self._settings_fit("dense"):
                raise BovwError(
                    f"{' '.join(f'--set {one}' for one in self.settings or ())} fits the dense "
                    f"preset, but this model is {preset}. Add --preset dense. ({error})"
                ) from None
            raise
        return preset, model

    def _implied_preset(self) -> str:
        from bovw.presets import default_preset
        from bovw.storage import load, read_metadata
        from bovw.vocabulary import VocabularySet

        if not self.vocabulary:
            return default_preset(self.classifier)
        is_set = isinstance(load(self.vocabulary, kind="vocabulary"), VocabularySet)
        return read_metadata(self.vocabulary).get("preset", "accurate" if is_set else "dense")

    def _model(self, preset: str) -> Any:
        from bovw import Augmented, load, make_model
        from bovw.storage import read_metadata

        model = make_model(preset, self.classifier, self.seed)
        channels = parse_channels(self.channels)
        if self.vocabulary:
            if not hasattr(model["encode"], "use_vocabulary"):
                raise BovwError(f"The {preset} preset cannot take a vocabulary. Choose another.")
            model["encode"].use_vocabulary(load(self.vocabulary, kind="vocabulary"))
            channels = channels or read_metadata(self.vocabulary).get("channels")
        model["encode"].set_params(channels=channels)
        if not (self.augment or self.test_views):
            return model
        model = Augmented(model, test_views=self.test_views or "auto", random_state=self.seed)
        return model if self.augment else model.set_params(n_views=0)

    def _settings_fit(self, preset: str) -> bool:
        with suppress(BovwError):
            apply_settings(self._model(preset), self.settings)
            return True
        return False


@dataclass(frozen=True)
class Targets:
    """The operating point."""

    target_recall: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL=SHARE",
            help="Catch this share of a class on new objects, such as defect=0.98. Repeatable.",
        ),
    ] = None
    max_error: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Mark answers unsure until the others are wrong at most this often, such as 0.02.",
        ),
    ] = None

    def apply(self, model: Any, labels: Sequence[str]) -> None:
        """Set them on the model's classifier. A mistake is reported now, not after encoding."""
        import numpy as np

        from bovw._structure import steps
        from bovw.classifiers.operating_point import check_targets
        from bovw.datasets.labels import match_labels

        classifier, classes = steps(model)[-1], np.unique(labels)
        if self.target_recall:
            names, shares = zip(*map(_label_and_share, self.target_recall), strict=True)
            classifier.target_recall = dict(zip(match_labels(names, labels), shares, strict=True))
        if self.max_error is not None:
            classifier.max_error = self.max_error
        check_targets(classifier.target_recall, classifier.max_error, classes)


def _label_and_share(text: str) -> tuple[str, float]:
    label, _, share = text.rpartition("=")
    if label:
        with suppress(ValueError):
            return label, float(share)
    raise BovwError(f"--target-recall takes LABEL=SHARE, such as defect=0.98, not {text!r}.")
