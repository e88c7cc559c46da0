"""The one template engine, for all source text that the package writes.

Templates are Jinja2 with other delimiters, since C++ and PTX are full of braces:

    ${name}                   a value
    % if padding              a statement, on a line of its own
    <% if padding %>          a statement within a line
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, /, **fields: object) -> str:
    """`template` is a path within the package, such as "_dispatch/header.h.j2"."""
    return _environment().get_template(template).render(fields)


@functools.cache
def _environment() -> Environment:
    import jinja2  # slow to import, and a search does not need it

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        variable_start_string="${",
        variable_end_string="}",
        block_start_string="<%",
        block_end_string="%>",
        line_statement_prefix="%",
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        auto_reload=False,
    )
