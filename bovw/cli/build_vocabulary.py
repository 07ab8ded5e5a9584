"""`bovw build-vocabulary`."""

from typing import Annotated

from typer import Option

from bovw._errors import BovwError
from bovw.cli import options
from bovw.cli.faults import restarting
from bovw.cli.output import counted, say
from bovw.cli.settings import apply_settings, parse_channels

Words = Annotated[
    int | None, Option(min=1, metavar="N", help="How many words.", show_default="the preset's own")
]


@restarting
def command(
    images: options.Images,
    output: options.Output,
    words: Words = None,
    preset: options.Preset = "dense",
    channels: options.Channels = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    skip_unreadable: options.SkipUnreadable = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Learn visual words from images, which need no labels."""
    from bovw import make_model, save
    from bovw.cli import work
    from bovw.storage.outputs import check_output

    first_step = make_model(preset, random_state=seed)[:1]  # keeps the names that --set takes
    encoder = first_step[0]
    if not hasattr(encoder, "vocabulary"):
        raise BovwError(f"The {preset} preset has no vocabulary to build. Choose another preset.")
    if words:
        encoder.set_params(n_words=words)
    encoder.set_params(channels=parse_channels(channels))
    apply_settings(first_step, settings)
    paths = images.find()
    check_output(output, "vocabulary", force=force, inputs=[*images.sources, *paths])
    with work.workers(jobs, scheduler), work.progress(encoder, quiet):
        paths = [paths[position] for position in work.readable(paths, skip_unreadable, quiet)]
        vocabulary = encoder.fit(paths).vocabulary_
    picked = {"channels": list(encoder.intensity_.channels)} if encoder.intensity_.channels else {}
    save(vocabulary, output, {"preset": preset} | picked, force=force)
    learned = f"{counted(vocabulary.n_words, 'word')} from {counted(len(paths), 'image')}"
    say(f"Learned {learned}. Saved to {output}")
