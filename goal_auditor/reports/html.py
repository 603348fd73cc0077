"""An audit or a run as one HTML page, which runs no script and asks for nothing."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from goal_auditor.core.text import count, html_for_log, line_ranges, one_line, printable
from goal_auditor.reports import requirements, wording
from goal_auditor.reports.annotated import annotate, split_diff
from goal_auditor.reports.label import finding_label
from goal_auditor.reports.stored import Stored
from goal_auditor.reports.text import dollars
from goal_auditor.reports.timeline import timeline

MAX_FILES = 500


def html(stored: Stored) -> str:
    style = (files("goal_auditor.reports") / "page" / "style.css").read_text(encoding="utf-8")
    environment = Environment(
        loader=PackageLoader("goal_auditor.reports", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"one_line": one_line, "prose": _prose}
    environment.globals |= {
        "wording": wording,
        "requirements": requirements,
        "finding_label": finding_label,
        "line_ranges": line_ranges,
        "count": count,
        "dollars": dollars,
        "annotate": annotate,
        "split_diff": split_diff,
        "timeline": timeline,
        "MAX_FILES": MAX_FILES,
    }
    page = environment.get_template("page.html").render(
        stored=stored,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    return html_for_log(page)


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(text: str) -> Markup:
    """Escaped text, in which `this` becomes code."""
    parts = printable(text).split("`")
    if len(parts) % 2 == 0 or "``" in text:
        parts = ["`".join(parts)]
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in enumerate(parts))
