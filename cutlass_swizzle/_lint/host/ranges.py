"""A wrapper's checks of what a table holds, such as `ids.max() < n` or `(ids >= 0).all()`.

Each is a flag of its own. It says nothing of any size, so it keeps no witness from choosing them.
"""

from __future__ import annotations

import ast

from ..reading.values import Opaque, Value
from ..symbolic.terms import Cond, Term
from .calls import Calls
from .inputs import Limit
from .tensors import Tensor

# Of `entry op bound`: whether it is a limit from above, and what makes the bound inclusive.
_ENDS: dict[type[ast.cmpop], tuple[bool, int]] = {
    ast.Lt: (True, -1),
    ast.LtE: (True, 0),
    ast.Gt: (False, 1),
    ast.GtE: (False, 0),
}
_MIRRORED: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.Gt,
    ast.LtE: ast.GtE,
    ast.Gt: ast.Lt,
    ast.GtE: ast.LtE,
}
_TESTS = ast.Call, ast.Compare


class Ranges(Calls):
    def _value(self, node: ast.expr) -> Value:
        if not isinstance(node, _TESTS):
            return super()._value(node)
        found = None
        match node:
            case ast.Call(
                ast.Attribute(ast.Name("torch"), "all" | "any" as name), [tests], []
            ) | ast.Call(ast.Attribute(tests, "all" | "any" as name), [], []):
                found = self._of_entries(tests, name == "all")
            case ast.Compare(left, [op], [right]) if type(op) in _ENDS:
                found = self._of_extreme(left, type(op), right) or self._of_extreme(
                    right, _MIRRORED[type(op)], left
                )
        return super()._value(node) if found is None else found

    def _of_entries(self, node: ast.expr, is_all: bool) -> Cond | None:
        match node:
            case ast.BinOp(left, op, right) if isinstance(op, ast.BitAnd if is_all else ast.BitOr):
                a, b = (self._of_entries(each, is_all) for each in (left, right))
                return a and b and (a & b if is_all else a | b)
            case ast.BinOp(ast.Compare(_, [ast.Eq()]), ast.BitOr(), right) if is_all:
                # An entry may also be a mark, so a proof may not rely on the limits.
                holds = self._of_entries(right, is_all)
                return holds and self.inputs.flag(Opaque(self.inputs.unique("range")))
            case ast.Compare(left, [op], [right]) if type(op) in _ENDS:
                return self._limit(left, type(op), right, is_all)
        return None

    def _of_extreme(self, node: ast.expr, op: type[ast.cmpop], bound: ast.expr) -> Cond | None:
        match node:
            case ast.Call(ast.Name("int"), [inner]) | ast.Call(ast.Attribute(inner, "item"), []):
                return self._of_extreme(inner, op, bound)
            case ast.Call(ast.Attribute(table, "min" | "max" as name), [], []):
                return self._limit(table, op, bound, _ENDS[op][0] == (name == "max"))
        return None

    def _limit(
        self, table: ast.expr, op: type[ast.cmpop], bound: ast.expr, is_all: bool
    ) -> Cond | None:
        """That all entries compare so with the bound, or else that some do."""
        tensor = self.scope.get(table.id) if isinstance(table, ast.Name) else None
        if not isinstance(tensor, Tensor | Opaque) or self.has_known_entries(tensor):
            return None
        value, (is_upper, step) = self.value(bound), _ENDS[op]
        if not isinstance(value, int | Term):
            return None
        value = Term.of(value) + step
        if not is_all:  # some are at most n unless all are at least n + 1
            is_upper, value = not is_upper, value + (1 if is_upper else -1)
        holds = self.inputs.flag(Opaque(self.inputs.unique("range")))
        name = tensor.name if isinstance(tensor, Opaque) else tensor.storage.name
        self.inputs.ranges[holds] = Limit(name, is_upper, value)
        return holds if is_all else ~holds
