"""Fill a template. Whatever it is given is escaped."""

from functools import cache
from typing import TYPE_CHECKING, Any

from service.console import charts, forms, wording

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _templates() -> "Environment":
    """Made for the first page, so that a service whose console nobody opens never loads Jinja."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(wording.FILTERS)
    templates.globals.update(charts=charts, forms=forms, wording=wording, zip=zip)
    return templates


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(context)
