"""python -m benchmarks CASE [ACTION] [ARGUMENTS]

A case is a module or package here that sets `ACTIONS` to a list of functions, of which the
first is the default. A function's parameters are its command line: keyword-only
ones are flags, and annotations are types. By convention `report` prints the case's table, and `run`
measures it on a GPU.
"""

import argparse
import ast
import importlib
import importlib.util
import inspect
import pkgutil
import sys
from pathlib import Path

import cutlass_swizzle as cs


def cases():
    """Each case's summary. It is read without an import, as a case may need PyTorch."""
    found = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        source = Path(importlib.util.find_spec(f"{__package__}.{module.name}").origin).read_text()
        if "\nACTIONS = " in source:
            found[module.name] = ast.get_docstring(ast.parse(source)).splitlines()[0]
    return found


def add_parameters(parser, function):
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        kind = str if parameter.annotation is parameter.empty else parameter.annotation
        options = {"type": kind, "default": parameter.default}
        if parameter.kind is parameter.KEYWORD_ONLY:
            options = {"action": "store_true"} if parameter.default is False else options
            parser.add_argument(f"--{name.replace('_', '-')}", **options)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            parser.add_argument(name, type=kind, nargs="*")
        else:
            is_required = parameter.default is parameter.empty
            parser.add_argument(name, nargs=None if is_required else "?", **options)


def call(function, given):
    positional, named = [], {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            named[name] = given[name]
        else:
            is_list = parameter.kind is parameter.VAR_POSITIONAL
            positional += given[name] if is_list else [given[name]]
    function(*positional, **named)


def main(words):
    if not words or words[0] not in cases():
        print(__doc__.splitlines()[0], end="\n\n")
        print("\n".join(f"  {name:14}{summary}" for name, summary in cases().items()))
        return 0 if words in ([], ["-h"], ["--help"]) else f"There is no case {words[0]!r}."
    name, *words = words
    case = importlib.import_module(f"{__package__}.{name}")
    parser = argparse.ArgumentParser(
        f"python -m benchmarks {name}",
        description=case.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    actions = {function.__name__: function for function in case.ACTIONS}
    commands = parser.add_subparsers(dest="action")
    for action, function in actions.items():
        add_parameters(commands.add_parser(action, help=function.__doc__), function)
    given = vars(parser.parse_args(words or [next(iter(actions))]))
    try:
        call(actions[given["action"]], given)
    except cs.SwizzleError as error:
        return str(error)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
