"""HTML: an offline page, and a fragment for notebooks."""

import base64
import functools
import hashlib

import jinja2
from markupsafe import Markup

from rather.core.explanation import Explanation
from rather.render import formatting, palette
from rather.render.displays import Html, html
from rather.render.highlight import highlights
from rather.render.view import Attribution, view_of
from rather.render.wording import spoken

_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'"
)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rather.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for each in (formatting.label, formatting.number, formatting.printable, formatting.probability):
        templates.filters[each.__name__] = each
    return templates


def template(name: str, /, **values: object) -> Markup:
    """Fill a file of `templates/`, escaping `values`. The formatting functions are its filters."""
    return Markup(_templates().get_template(name).render(values))


@functools.cache
def stylesheet() -> Markup:
    """Light and dark styles that touch nothing outside an element of the class `rather`."""
    return template("style.css", light=palette.LIGHT, dark=palette.DARK)


def shell(content: Html) -> str:
    """A whole page. Its policy forbids the network, and every script but `content.script`."""
    policy = _POLICY
    if content.script:
        digest = base64.b64encode(hashlib.sha256(content.script.encode()).digest()).decode()
        policy += f"; script-src 'sha256-{digest}'"
    return f"{template('page.html', content=content, policy=policy, style=stylesheet())}\n"


def page(result: object) -> str:
    """`result` as one self-contained page."""
    return shell(html(result))


def fragment(result: object) -> str:
    """`result` for a notebook: scoped styles and no script."""
    return str(template("fragment.html", body=html(result).body, style=stylesheet()))


def coloured_html(explanation: Explanation) -> Markup:
    """The coloured text alone, for a page that has the stylesheet."""
    return template("text.html", passages=highlights(explanation).passages)


@html.register
def _attribution(result: Attribution) -> Html:
    view = view_of(result)
    return Html(spoken(view.title), template("view.html", view=view))
