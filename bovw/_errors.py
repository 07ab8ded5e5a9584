"""The errors that report a mistake in the input, as opposed to a fault in the library."""


class BovwError(ValueError):
    """Input that cannot be used. The message says what, where and what to do."""


class UnreadableImageError(BovwError):
    """An image that is missing, damaged, ambiguous or past a limit."""


class SavedFileError(BovwError):
    """A saved file that is damaged, of the wrong kind or from a newer version."""


class ChannelError(BovwError):
    """A sound image whose channels are not those that a model reads."""
