"""What the HTML reports share. Each is one page that needs no other file."""

import io
from base64 import b64encode
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from bovw._errors import BovwError
from bovw._text import printable
from bovw.images import load_picture

_THUMBNAIL = 256


def render_page(template: str, /, **values: Any) -> str:
    """The template of this name, filled with `values`, whose text is escaped."""
    environment = Environment(
        loader=PackageLoader("bovw.plots", ""),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": "{:.1%}".format, "number": "{:,}".format}
    return environment.get_template(f"{template}.html.jinja").render(
        values, version=version("bovw")
    )


def _as_text(value: Any) -> Any:
    """What a macro returns is HTML already, and its own values have passed through here."""
    return value if hasattr(value, "__html__") else printable(value)


def thumbnail(image: Any) -> str | None:
    """Made from the pixels alone, so that no location or other metadata comes along."""
    if isinstance(image, int):  # a training image that is known only by its position
        return None
    try:
        pixels = load_picture(image, _THUMBNAIL).pixels
    except BovwError:  # moved since it was scored, or precomputed descriptors
        return None
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=82)
    return data_url("image/jpeg", file)


def data_url(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{b64encode(file.getvalue()).decode()}"
