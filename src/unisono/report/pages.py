"""Fill a template. Everything is escaped unless it is marked as markup."""

from typing import Any

import jinja2
import regex

_INVISIBLE = regex.compile(r"\p{Cc}")


def render_page(template: str, /, **values: Any) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("unisono.report"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["visible"] = lambda text: _INVISIBLE.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
    return environment.get_template(template).render(**values)
