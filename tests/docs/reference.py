"""Write the pages that are made from the code's own declarations: `make docs`."""

import json

from service.settings import Settings
from service.training.spec import SPECS
from tests.support.services import ROOT

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_MADE = "<!-- `make docs` writes this page from the code. -->\n"
_OTHER_VARIABLES = {
    "TENFOLD_THREADS": "How many threads a fit or a large prediction uses. By default, one a core.",
    "TENFOLD_CACHE": "The folder of compiled kernels. By default, the user's cache folder.",
    "TENFOLD_URL": "The service that the client commands call. By default, `http://127.0.0.1:8000`.",
}


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |\n" for line in lines
    )


def _values(schema):
    if choices := schema.get("enum", [schema["const"]] if "const" in schema else None):
        return ", ".join(f"`{choice}`" for choice in choices)
    kinds = [_values(option) for option in schema.get("anyOf", ())] or [
        schema.get("type", "object")
    ]
    bounds = [f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema]
    return " ".join([" or ".join(dict.fromkeys(kinds)), ", ".join(bounds)]).strip()


def parameters():
    sections = []
    for name, spec in SPECS.items():
        schema = spec.model_json_schema()
        rows = [
            [
                f"`{key}`",
                _values(field),
                f"`{json.dumps(field.get('default'))}`",
                field["description"],
            ]
            for key, field in schema["properties"].items()
            if key != "type"
        ]
        table = _table(["Parameter", "Values", "Default", "Meaning"], rows)
        sections.append(f"## {name}\n\n{schema['description']}\n\n{table}")
    lead = (
        "They stand beside `type` in a spec's `algorithm`, and have the same names in the library."
    )
    return f"# Parameters\n\n{_MADE}\n{lead}\n\n" + "\n".join(sections)


def _default(name, field):
    value = field.default
    if field.default_factory or value is None:
        return ""
    if name.endswith("_bytes"):
        return f"{value >> 30} GiB" if value >= 2**30 else f"{value >> 20} MiB"
    return f"`{str(value).lower()}`"


def settings():
    def table(limits):
        rows = [
            [f"`TENFOLD_{name.upper()}`", _default(name, field), field.description]
            for name, field in Settings.model_fields.items()
            if name.startswith("max_") == limits
        ]
        rows += (
            [] if limits else [[f"`{name}`", "", text] for name, text in _OTHER_VARIABLES.items()]
        )
        return _table(["Variable", "Default", "Meaning"], rows)

    return (
        f"# Settings and limits\n\n{_MADE}\nEach is an environment variable. Sizes are given in "
        f"bytes.\n\n{table(False)}\n## Limits\n\nA request past a limit is refused at once, with a "
        f"message that names the setting.\n\n{table(True)}"
    )


PAGES = {ROOT / "docs" / "parameters.md": parameters, ROOT / "docs" / "settings.md": settings}

if __name__ == "__main__":
    for path, render in PAGES.items():
        path.write_text(render())
