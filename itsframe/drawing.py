"""What all figures and pages share. No pyplot is used, so no window opens."""

import io
import warnings
from base64 import b64encode
from typing import Any

import jinja2
from matplotlib import rc_context
from matplotlib.figure import Figure

INK = "#22486b"
MEDIA = {".png": "image/png", ".svg": "image/svg+xml"}
STYLE: Any = {
    "text.parse_math": False,  # a $ in an id is text
    "font.size": 9,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 14),
}


@rc_context(STYLE)
def render(figure: Figure, suffix: str) -> bytes:
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        figure.savefig(picture, format=suffix[1:], dpi=110)
    return picture.getvalue()


def data_address(figure: Figure, suffix: str) -> str:
    return f"data:{MEDIA[suffix]};base64,{b64encode(render(figure, suffix)).decode()}"


def page(template: str, **contents: Any) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader("itsframe", "pages"), autoescape=True)
    return pages.get_template(f"{template}.html").render(contents)


def short(text: str, most: int = 40) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"
