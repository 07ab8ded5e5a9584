"""How a class says what a saved file holds of it. `bovw.storage` does the reading and writing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Saved:
    """What `bovw.save` keeps of a class, declared as its class attribute `saved`.

    The constructor's parameters are always kept, so a dataclass that learns nothing needs no
    declaration. A class may also have either of two methods, which `bovw.load` calls:

    `check_saved(self)`
        Raises `ValueError` unless the learned values of a fitted object fit together.
    `upgrade_saved(version, parameters, learned)`, a static method
        For a file of an older format `version`, changes these two dictionaries in place to what
        the class now takes. `learned` is empty if the object was not fitted.

    An object that names other files, as an index does, may need to know where its own file is.
    If it is at the top of that file, `bovw.save` writes the result of its `before_saving(folder)`,
    and `bovw.load` calls its `after_loading(folder)`.

    Parameters
    ----------
    learned : tuple of str, default=()
        The attributes that every fitted object has.
    optional : tuple of str, default=()
        Learned attributes that may be absent. `feature_names_in_` need not be listed.
    parameters : tuple of str or None, default=None
        The constructor's parameters to keep. None means all.

    Examples
    --------
    >>> class Centre:
    ...     saved = Saved(learned=("mean_", "n_features_in_"))
    ...
    ...     def check_saved(self):
    ...         if self.mean_.shape != (self.n_features_in_,):
    ...             raise ValueError("the mean has the wrong length")
    """

    learned: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    parameters: tuple[str, ...] | None = None


def check_shape(owner: object, shape: tuple[int, ...], *attributes: str) -> None:
    """Raise ValueError unless each of these arrays of `owner` has this shape.

    A checksum says only that the bytes are those written, and kernels do not check bounds.
    """
    for attribute in attributes:
        if (found := getattr(owner, attribute).shape) != shape:
            raise ValueError(f"{attribute.strip('_')} has the shape {found}, not {shape}")
