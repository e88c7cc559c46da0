"""list and plugins."""

from __future__ import annotations

import warnings
from typing import Any

import cutlass_swizzle as cs

from .._base.tables import table
from .._families.discovery import families, kernel_family
from .._functors import registry
from .arguments import (
    Args,
    command,
)
from .output import print_json, say


def add_commands(commands: Any) -> None:
    parser = command(commands, "list", _list, "list the swizzling functors, or describe one")
    parser.add_argument("functor", nargs="?", metavar="FUNCTOR", help="describe this functor")
    parser.add_argument(
        "--kernel", metavar="FAMILY", help=f"only for one of {', '.join(families())}"
    )
    command(commands, "plugins", _plugins, "list the installed plugins, and why any is left out")


def _facts(functor: cs.Functor) -> dict[str, Any]:
    fields = ("name", "description", "cpp_type", "header", "kernels")
    why_not = {kernel: why for kernel in families() if (why := functor.why_not(kernel))}
    return {name: getattr(functor, name) for name in fields} | {"why_not": why_not}


def _list(args: Args) -> None:
    kernels = [kernel_family(args.kernel)] if args.kernel else families()
    if args.functor:
        functors = [cs.get_functor(args.functor)]
    elif args.kernel:
        functors = cs.get_swizzling_functors(args.kernel)
    else:
        functors = registry.current.functors()
    if args.json:
        print_json([_facts(functor) for functor in functors])
    elif args.functor:
        (functor,) = functors
        say(f"{functor.name}: {functor.description}\n{functor.cpp_type}, in {functor.header}\n")
        verdicts = [
            (kernel, f"no: {why}" if (why := functor.why_not(kernel)) else "yes")
            for kernel in kernels
        ]
        say(table(["kernel", "fits"], verdicts, left=2))
    else:
        rows = [(f.name, " ".join(f.kernels) or "none", f.description) for f in functors]
        say(table(["functor", "kernels", "order"], rows, left=3))


def _plugins(args: Args) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cs.PluginWarning)  # the table says the same
        plugins = registry.current.plugins()
    if args.json:
        fields = ("name", "distribution", "target", "error")
        print_json([{name: getattr(plugin, name) for name in fields} for plugin in plugins])
    elif plugins:
        rows = [(p.name, p.distribution, p.error or "ok") for p in plugins]
        say(table(["plugin", "distribution", "state"], rows, left=3))
    else:
        say("No plugins are installed.")
    return int(any(plugin.error for plugin in plugins))
