"""Loops that hand out tiles: group by group, by an atomic counter, or as Stream-K does."""

from __future__ import annotations

import ast
from dataclasses import replace

from ..reading.modules import bound_names, names_in
from ..symbolic import arithmetic as sym
from ..symbolic.terms import FALSE, ONE, ZERO, Atom, Term
from .blocks import Block, Lost, as_block
from .group_walk import restarted
from .loops import Loops
from .stream_k import as_one_add, share_of, tile_depth
from .tile_queue import PROGRAM, PROGRAMS, as_strided
from .trace import Share


class Schedulers(Loops):
    _share: Share | None = None  # of the Stream-K loop round this statement

    def while_loop(self, node: ast.While) -> None:
        if not (self._tile_queue(node) or self._stream_k(node)):
            super().while_loop(node)

    def for_loop(self, node: ast.For) -> None:
        if not self._group_walk(node):
            super().for_loop(node)

    def _group_walk(self, node: ast.For) -> bool:
        """Reads the loop, if the programs take turns at the tiles of one group after another."""
        if not ((walk := restarted(node)) and {walk.tile, walk.first} <= self.scope.keys()):
            return False
        tile, first = (as_block(self.scope[name]) for name in (walk.tile, walk.first))
        program, programs = self.ids[0], self.term(self.value(walk.programs))
        others = (
            x for name, x in self.scope.items() if name != walk.tile and name in names_in(node)
        )
        leaves = self.guard.leaves.union(*(x.leaves for x in others if isinstance(x, Block)))
        is_started = (tile.value, first.value, programs) == (program, ZERO, self.launch.grid[0])
        is_widened = tile.is_narrow is not FALSE and first.is_narrow is FALSE
        if not is_started or is_widened or program.atom in leaves:
            return False
        self.scope[PROGRAM], self.ids[0] = tile, self.stand_in(Block())
        super().for_loop(walk.loop)
        self.ids[0], self.scope[walk.tile] = program, Lost(f"{walk.tile} is set in a grouped loop")
        return True

    def _tile_queue(self, node: ast.While) -> bool:
        """Reads the loop, if it draws its tiles from a counter that nothing else has used."""
        launch, kernel = self.launch, self.launch.kernel.node
        if not (isinstance(kernel, ast.FunctionDef) and (found := as_strided(kernel, node))):
            return False
        base = as_block(self.value(found[0])).base
        storage = base and launch.tensors[base].storage
        is_new = storage and storage.origin == "zeros" and storage.users == [launch.place]
        is_new = is_new or (
            storage and storage.users == ["zero_", launch.place] and not storage.parts
        )
        leaves = (x for y in self.scope.values() if isinstance(y, Block) for x in y.leaves)
        is_flat = launch.grid[1:] == (ONE, ONE)
        if not (base and is_new and is_flat) or any(x.op == "pid" for x in leaves):
            return False
        kept = (self.scope.get(x) for each in found[1].body for x in bound_names(each))
        if any(isinstance(x, int | Block) and as_block(x).value is not None for x in kept):
            return False  # a count of its own tiles would be another under a stride
        is_cast = "int64" in names_in(node.body[-1])
        is_narrow = FALSE if is_cast else launch.tensors[base].dtype.is_narrow
        self.types[found[1].target] = is_narrow
        self.scope[PROGRAM] = Block(value=self.ids[0], is_narrow=is_narrow)
        self.scope[PROGRAMS] = Block(value=launch.grid[0])
        self.ids[0] = self.stand_in(Block())
        self.for_loop(found[1])
        return True

    def _stream_k(self, node: ast.While) -> bool:
        """Reads the loop, if it walks a program's share of the k-iterations tile by tile."""
        changed = {x for each in node.body for x in bound_names(each)}
        match node.test:
            case ast.Compare(ast.Name(name), [ast.Lt()], [limit]):
                if changed & self.scope.keys() != {name} or changed & names_in(limit):
                    return False
            case _:
                return False
        first, end = as_block(self.scope[name]), self.term(self.value(limit))
        start, at = self.term(first), self._any_count("at")
        if not start.has("pid") or any(each.has("load", "unknown") for each in (start, end)):
            return False

        def once(position: Term) -> Term:
            self.scope[name] = replace(first, value=position)
            self.guard &= self.tested(self.value(node.test))
            self.run(node.body)
            after = as_block(self.scope[name])
            self.note(after.needed_exactly())
            return self.term(after)

        after = self._trial(at, lambda: once(at.term))
        depth = tile_depth(at, after, end, self.guard & sym.below(at.term, end), self.prover)
        if not (depth and self.prover.proves(sym.at_most(0, start), self.guard)):
            return False
        outer = self.guard, self.variables, self._share
        self._share = share = share_of(start, end, depth, self.unique("tile"), self.prover)
        self.trace.shares.append(share)
        self.guard, self.variables = self.guard & share.has_tile, [*self.variables, share.tile]
        once(share.position)
        self._join_writes(share)
        self.guard, self.variables, self._share = outer
        self.scope.update({each: Lost(f"{each} is set in a Stream-K loop") for each in changed})
        return True

    def _join_writes(self, share: Share) -> None:
        accesses, launch = self.trace.accesses, self.launch
        for base in (x for x, each in launch.tensors.items() if each.storage.origin == "zeros"):
            own = [x for x in accesses if x.base is base and share.tile in x.variables]
            if base not in launch.written and (add := as_one_add(own, share, self.prover)):
                accesses[:] = [*(each for each in accesses if each not in own), add]

    def _numbered(self, count: Term) -> tuple[Atom, Term]:
        """Stream-K's loop over k counts from the tile's start, so that no index has the program."""
        share = self._share
        if share and share.skipped.atom in count.operands:
            is_within = sym.at_most(share.skipped + count, share.depth)
            if self.prover.proves(is_within, self.guard, effort=0):
                return super()._numbered(share.depth)[0], share.skipped
        return super()._numbered(count)
