"""The command `cutlass-swizzle-moe`."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import cutlass_swizzle as cs

from ._cards import driver_name
from ._model import Model, read_model
from ._servers import SERVERS, Server
from ._tables import table_for
from ._timer import Timer

_USUAL_COUNT, _MOST_COUNT = 6, 32


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="cutlass-swizzle-moe",
        description="Writes the table of configurations for vLLM's or SGLang's fused-MoE Triton "
        "kernel, and says how to start the server so that it reads the table.",
    )
    add = parser.add_argument
    add("model", type=Path, help="a Hugging Face config.json, or its folder")
    add("--device", help="a preset, nvidia-smi's name of a card, or a device file")
    add("-o", "--output", type=Path, required=True, metavar="FOLDER")
    add("--server", type=str.lower, choices=SERVERS, default="vllm", help="default: vllm")
    add("--tp", type=int, default=1, help="tensor-parallel ranks (default: 1)")
    add("--expert-parallel", action="store_true", help="the ranks hold whole experts")
    add("--triton-version", help="SGLang's, such as 3.6.0 (default: the one installed)")
    add("--wheel", type=Path, help="the server's, to read its tables from if it is not installed")
    add(
        "--time",
        type=int,
        nargs="?",
        const=_USUAL_COUNT,
        metavar="COUNT",
        help=f"time the best COUNT (default: {_USUAL_COUNT}) for each number of tokens, in the "
        "installed server's kernel on this machine's GPU, and write the winners",
    )
    add("--replace-shipped", action="store_true", help="even if the server's table may be faster")
    add("--force", action="store_true", help="replace a file that is there")
    args = parser.parse_args(argv)
    try:
        _run(args)
    except (cs.SwizzleError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


def _run(args: argparse.Namespace) -> None:
    if args.time is not None and not 1 <= args.time <= _MOST_COUNT:
        raise cs.InputError(f"--time takes from 1 to {_MOST_COUNT} kernels, not {args.time}.")
    model = read_model(args.model, args.tp, args.expert_parallel)
    server = SERVERS[args.server](args.wheel, args.triton_version)
    layers = server.layers(model)
    timer = Timer(args.server, args.time, args.triton_version) if args.time else None
    device, card = _card(args.device, timer)
    paths = {server.path(layer, card): layer for layer in layers}
    for path in () if args.force else paths:
        _refuse_overwrite(args.output / path, server)

    tables = {
        path: table_for(layer, path.name, server, device, timer, args.replace_shipped)
        for path, layer in paths.items()
    }
    hidden = server.hidden_tables()
    copies = {path: it for path, it in (hidden or {}).items() if not (args.output / path).exists()}
    _write(args.output, copies | {path: table.content for path, table in tables.items()})

    for path in tables:
        _say(f"Wrote {args.output / path}")
    if copies:
        _say(f"Copied {server.title}'s own {len(copies)} tables, which {server.variable} hides.")
    _say_how_to_start(server, model, device)
    for note in dict.fromkeys(note for table in tables.values() for note in table.notes):
        _say(f"Note: {note}")
    if hidden is None:
        _say_how_to_install(server, args.output)
    else:
        print(f"export {server.variable}={shlex.quote(str(args.output.resolve()))}")


def _card(given: str | None, timer: Timer | None) -> tuple[cs.Device, str]:
    """Its figures, and the driver's name for it."""
    given = given or (timer.card if timer else None)
    if not given:
        raise cs.InputError("Give the card as --device, or --time to use this machine's.")
    device = cs.get_device(given)
    card = driver_name(given, device)
    if timer and card != timer.card:
        raise cs.InputError(
            f"--time would run on this machine's {timer.card}, and --device is an {card}. Leave "
            "--device out, or give a device file with the GPU's name."
        )
    return device, card


def _refuse_overwrite(path: Path, server: Server) -> None:
    """A copy of the server's own table is no loss."""
    shipped = server.shipped_table(path.name)
    if path.exists() and not (shipped and shipped.read_bytes() == path.read_bytes()):
        raise cs.InputError(f"{path} is there already. Give --force to replace it.")


def _write(folder: Path, files: Mapping[Path, bytes]) -> None:
    """A server fails on half a table, so each file appears whole or not at all."""
    for path, content in files.items():
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.partial")
        draft.write_bytes(content)
        draft.replace(target)


def _say_how_to_start(server: Server, model: Model, device: cs.Device) -> None:
    backend = server.preferred_backend(model, device.compute_capability or 90)
    if backend is None:
        _say(f"{server.title} runs its Triton kernel for these experts by default. Start it with:")
        _say(f"    {server.command(model)}")
        return
    _say(
        f"On {device.name}, {server.title} prefers {backend} for these experts, and then ignores "
        f"the table. To use the table, start it with {server.triton_flag}:\n"
        f"    {server.command(model)} {server.triton_flag}\n"
        "The table tunes only the Triton kernel, and the default may be faster: benchmark both."
    )


def _say_how_to_install(server: Server, output: Path) -> None:
    find = f"import importlib.util as u; print(u.find_spec('{server.package}').origin)"
    _say(
        f"{server.variable} is not set, since it would hide every table that {server.title} ships, "
        f"and {server.title} is not installed here to copy them from. Run this again with --wheel "
        f"and --force; or, where {server.title} is installed, add the table to its own:\n"
        f"    cp -Rn {shlex.quote(str(output / 'configs'))}/. "
        f'"$(dirname "$(python -c "{find}")")/{server.configs}"'
    )


def _say(message: str) -> None:
    """Standard output is for a shell to evaluate."""
    print(message, file=sys.stderr)
