"""Self-contained HTML pages that load nothing, and run only their own script."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import jinja2
from markupsafe import Markup

_SHARED = Path(__file__).parent


def render(
    folder: Path,
    title: str,
    data: Mapping[str, object],
    late_data: Iterable[tuple[str, object]] = (),
    /,
    **context: object,
) -> bytes:
    """The page made of `page.html`, `page.css` and `page.js` in `folder`.

    The template sees `title` and `context`. The script reads each value of `data` with `readData(name)`.
    `late_data` follows the script, which can start before a large page has loaded.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _SHARED]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    style, script = (_joined(_SHARED / f"base.{kind}", folder / f"page.{kind}") for kind in ("css", "js"))
    policy = (
        f"default-src 'none'; style-src {_allow(style)}; script-src {_allow(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    environment.filters["inert_json"] = _inert_json
    frame = {"policy": Markup(policy), "style": Markup(style), "script": Markup(script)}
    parts = environment.get_template("frame.html").generate(
        context, title=title, frame=frame | {"data": data.items(), "late_data": late_data}
    )
    return b"".join(part.encode(errors="backslashreplace") for part in parts)


def _joined(*paths: Path) -> str:
    return "".join(path.read_text(encoding="utf-8") for path in paths)


def _allow(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _inert_json(value: object) -> Markup:
    """Only `<` can end a script element or open a comment in it."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))
