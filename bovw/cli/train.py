"""`bovw train`."""

from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

from typer import Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.faults import restarting
from bovw.cli.output import counted, say
from bovw.cli.settings import apply_settings, check_parameters

Classifier = Annotated[
    str | None, Option(metavar="NAME", help="knn, nb or linear.", show_default="the preset's own")
]
VocabularyFile = Annotated[
    Path | None, Option(metavar="FILE", help="Use this vocabulary and its extractor.")
]
Augment = Annotated[
    bool,
    Option(
        "--augment",
        help="Train on mirrored and zoomed copies too. --set operations=flip,crop chooses others.",
    ),
]
TestViews = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The views that vote in prediction: none, flip, flips, turns or ten-crop.",
    ),
]


@restarting
def command(
    data: options.Data,
    output: options.Output,
    preset: options.Preset = "dense",
    classifier: Classifier = None,
    vocabulary: VocabularyFile = None,
    augment: Augment = False,
    test_views: TestViews = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    skip_unreadable: options.SkipUnreadable = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Train a model on labelled images."""
    from bovw import Augmented, load, make_model, save
    from bovw.cli import work

    began = perf_counter()
    model = make_model(preset, classifier, seed)
    if vocabulary:
        _adopt(model["encode"], load(vocabulary, kind="vocabulary"), preset)
    if augment or test_views:
        model = Augmented(model, test_views=test_views or "auto", random_state=seed)
        if not augment:
            model.set_params(n_views=0)
    apply_settings(model, settings)
    with work.workers(jobs, scheduler):
        dataset = work.training_set(
            data,
            output,
            force=force,
            skip_unreadable=skip_unreadable,
            quiet=quiet,
            other_inputs=[vocabulary],
        )
        paths, labels = dataset.paths, dataset.labels
        metadata = {"preset": preset, "training": dataset.record()}
        if settings:
            check_parameters(model, labels)
        with work.progress(model, quiet), work.in_place(model):
            model.fit(paths, labels)
        save(model, output, metadata, force=force)
    say(
        f"Trained {preset} on {counted(len(paths), 'image')} of {len(set(labels))} classes "
        f"in {perf_counter() - began:.1f} s. Saved to {output}"
    )


def _adopt(encoder: Any, vocabulary: Any, preset: str) -> None:
    """Replace all that the preset says about its vocabulary by what this one was built with."""
    if not hasattr(encoder, "use_vocabulary"):
        raise BovwError(f"The {preset} preset cannot take a vocabulary. Choose another preset.")
    encoder.use_vocabulary(vocabulary)
