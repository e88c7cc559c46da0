"""Writes reference.md from the docstrings: python docs/reference.py

In a docstring, a paragraph whose lines read `name  meaning` becomes a table. A class's table
describes its fields, and gains their defaults.
"""

import enum
import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import cutlass_swizzle as cs
from cutlass_swizzle import interop, testing

PAGE = Path(__file__).with_name("reference.md")
OPENING = """\
# Reference

Every public name, from its docstring; `python docs/reference.py` writes this page.

A `functor` is a name or a [`Functor`](#functor). A `problem` is one of the problem classes, or a
dict of its fields. A `device` is a preset's name, a file, a dict or a [`Device`](#device). `kernel`
names a [family](functors.md#kernel-families). Problems, `Config`, `Device`, `Record` and
`DispatchTable` are frozen pydantic models, with `model_dump()` and `model_dump_json()`."""
# A name stands in the section of the folder that defines it.
SECTIONS = {
    "Functors": ("_functors", "_expr", "_schedule.functor", "_schedule.launch"),
    "Problems and devices": ("_problems", "_workloads", "_hardware"),
    "Schedules": ("_schedule", "_functors.scheduling", "_families.options"),
    "Checking": ("_check", "_read"),
    "Running": ("_runtime",),
    "Choosing": ("_search", "_perf", "_dispatch", "_families"),
    "Emitting and drawing": ("_emit", "_viz", "_layouts"),
    "Compiling and measuring": ("_kernels", "_profiler"),
    "Errors": ("_base",),
    "cutlass_swizzle.testing": ("testing",),
    "cutlass_swizzle.interop": ("interop",),
}
ROW = re.compile(r"^(\w+(?:, \w+)*)  +(.+(?:\n +.+)*)", re.M)


def public_names() -> dict[str, Any]:
    modules = (cs, testing, interop)
    return {name: getattr(module, name) for module in modules for name in module.__all__}


def own_classes(cls: type) -> list[type]:
    """The class, and those of its bases that have no entry of their own."""
    ours = [base for base in cls.__mro__[1:] if base.__module__.startswith(cs.__name__)]
    return [cls, *(base for base in ours if base.__name__ not in cs.__all__)]


def written_docstring(subject: Any) -> str:
    """Without what a dataclass or a named tuple makes up for itself."""
    text = inspect.cleandoc(subject.__doc__ or "")
    return "" if text.startswith(f"{getattr(subject, '__name__', '')}(") else text


def methods(cls: type) -> dict[str, Any]:
    kinds = (property, cached_property, classmethod, staticmethod)
    return {
        name: member
        for base in reversed(own_classes(cls))
        for name, member in vars(base).items()
        if not name.startswith(("_", "model_"))
        and (inspect.isfunction(member) or isinstance(member, kinds))
    }


def defaults(cls: type) -> dict[str, Any]:
    if hasattr(cls, "model_fields"):
        fields = cls.model_fields.items()
        return {
            n: f.get_default(call_default_factory=True) for n, f in fields if not f.is_required()
        }
    if issubclass(cls, tuple):
        return cls._field_defaults
    public = [name for name in inspect.get_annotations(cls) if not name.startswith("_")]
    return {name: vars(cls)[name] for name in public if name in vars(cls)}


def rows_of(text: str) -> list[tuple[list[str], str]]:
    return [(names.split(", "), " ".join(meaning.split())) for names, meaning in ROW.findall(text)]


def field_rows(cls: type) -> list[tuple[list[str], str]]:
    return [row for base in own_classes(cls) for row in rows_of(written_docstring(base))]


def table(rows: list[tuple[list[str], str]], known: dict[str, Any]) -> str:
    def default_of(names: list[str]) -> str:
        values = [f"`{known[name]!r}`".replace("'", '"') for name in names if name in known]
        return ", ".join(values if len(set(values)) > 1 else values[:1])

    cells = [["Name", "Meaning", "Default"], ["---"] * 3]
    cells += [[f"`{'`, `'.join(names)}`", meaning, default_of(names)] for names, meaning in rows]
    return "\n".join(f"| {' | '.join(line if known else line[:2])} |" for line in cells)


def paragraphs(subject: Any) -> Iterator[str]:
    for paragraph in written_docstring(subject).split("\n\n"):
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif not ROW.match(paragraph):
            yield paragraph
        elif not inspect.isclass(subject):
            yield table(rows_of(paragraph), {})


def signature(name: str, function: Any) -> str:
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    result = whole.return_annotation
    arrow = "" if result in ("None", "Any") or result.startswith("_") else f" -> {result}"
    return f"{name}{inspect.Signature(bare)}{arrow}".replace("'", '"')


def function_entry(name: str, function: Any) -> Iterator[str]:
    yield f"`{signature(name, function)}`"
    yield from paragraphs(function)


def class_entry(cls: type) -> Iterator[str]:
    if bases := [base.__name__ for base in cls.__bases__ if base.__name__ in cs.__all__]:
        yield f"Derives from [`{bases[0]}`](#{bases[0].lower()})."
    yield from paragraphs(cls)
    if issubclass(cls, enum.Enum):
        aliases = {each: name for name, each in public_names().items() if isinstance(each, cls)}
        lines = [f"| `{each.name}` | `{aliases[each]}` | {each.description} |" for each in cls]
        yield "\n".join(["| Member | Also exported as | Order |", "| --- | --- | --- |", *lines])
    if rows := field_rows(cls):
        yield table(rows, defaults(cls))
    if members := methods(cls):
        yield "\n".join(method_line(cls, name, member) for name, member in members.items())


def method_line(cls: type, name: str, member: Any) -> str:
    is_property = isinstance(member, property | cached_property)
    heading = name if is_property else signature(name, getattr(cls, name))
    return f"- `.{heading}`: {' '.join(written_docstring(member).split())}"


def section_of(subject: Any) -> str:
    module = subject.__module__.removeprefix(f"{cs.__name__}.")
    titles = {folder: title for title, folders in SECTIONS.items() for folder in folders}
    return titles.get(module) or titles[module.partition(".")[0]]


def page() -> str:
    sections: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, subject in sorted(public_names().items(), key=lambda item: item[0][0].isupper()):
        if not isinstance(subject, enum.Enum):  # an alias stands beside its member
            sections[section_of(subject)][name] = subject
    index, body, taken = ["| Section | Names |", "| --- | --- |"], [], {"reference"}
    for title in SECTIONS:
        body.append(f"## {title}")
        links = []
        for name, subject in sections[title].items():
            # `estimate` and `Estimate` would share an anchor, so the second gets a number.
            anchor = f"{name.lower()}-1" if name.lower() in taken else name.lower()
            taken.add(anchor)
            links.append(f"[`{name}`](#{anchor})")
            body.append(f"### {name}")
            body += (
                class_entry(subject) if inspect.isclass(subject) else function_entry(name, subject)
            )
        index.append(f"| {title} | {', '.join(links)} |")
    return "\n\n".join([OPENING, "\n".join(index), *body]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
