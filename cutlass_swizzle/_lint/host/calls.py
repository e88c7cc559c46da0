"""A wrapper's calls: of Python, PyTorch and Triton, and of what is not followed."""

from __future__ import annotations

import ast
import contextlib
import math
import re
from abc import abstractmethod
from collections.abc import Mapping

from ..._read.source import quoted
from ..reading.expressions import UNKNOWN_KEYWORDS
from ..reading.library import container_method, library_call
from ..reading.modules import nodes_in
from ..reading.values import (
    DType,
    External,
    Function,
    Members,
    Method,
    Opaque,
    Real,
    Record,
    Rejected,
    Unreadable,
    Value,
    is_constant,
    plain,
)
from ..symbolic import arithmetic as sym
from ..symbolic.terms import ZERO, Cond, Term, any_of
from .inputs import SMS
from .kinds import SEQUENCES, class_names, is_instance
from .objects import SM_COUNT, is_unsettled, number_or_sms
from .sampling import Sampling
from .tensors import Sizes, Storage, Tensor
from .torch_calls import resized, tensor_method, torch_function

_CHECK = re.compile(r"(?i)check|assert|valid|verify|require|ensure")
_CDIV = {"cdiv", "ceil_div", "ceildiv", "div_up", "divup"}
_POWER_OF_2 = {"next_power_of_2", "next_pow2", "next_power_of_two"}
_NOT_OF_SIZES = {"isinstance", "hasattr", "print", "type", "is_tensor", "is_floating_point"}
_NOT_OF_SIZES |= {"isnan", "isinf", "isfinite"}
_OF_ALL_ELEMENTS = {"sum", "mean", "amax", "amin", "softmax", "relu", "gelu", "silu", "sigmoid"}
_READ_ONLY = {"item", "tolist", "save_for_backward"}
_FOLDS = {"len", "sum", "min", "max", "all", "any"}
_RESHAPING = {"resize_", "resize_as_", "set_", "as_strided_"}
_VIEWS_IN_PLACE = {"squeeze_", "unsqueeze_", "transpose_", "t_"}
_FIELDS = {
    "Config": ("kwargs", "num_warps", "num_stages", "num_ctas", "maxnreg", "pre_hook"),
    "TensorDescriptor": ("base", "shape", "strides", "block_shape", "padding"),
    "autotune": (
        "configs",
        "key",
        "prune_configs_by",
        "reset_to_zero",
        "restore_value",
        "pre_hook",
    ),
    "heuristics": ("values",),
}


class Calls(Sampling):
    kernel: ast.FunctionDef  # whose launches are sought

    @abstractmethod
    def called(
        self, function: Function, args: list[Value], keywords: dict[str, Value]
    ) -> Value: ...

    @abstractmethod
    def launched(self, launcher: Record, args: list[Value], keywords: dict[str, Value]) -> None: ...

    def subscript(self, owner: Value, index: Value) -> Value:
        if isinstance(owner, Record) and owner.kind == "kernel":
            return Record("launcher", owner.fields | {"grid": index})
        return super().subscript(owner, index)

    def attribute(self, owner: Value, name: str) -> Value:
        is_kernel = isinstance(owner, Record) and owner.kind == "kernel"
        for each in owner.fields["decorators"] if is_kernel and name == "configs" else ():
            if isinstance(each, Record) and name in each.fields:
                return each.fields[name]
        return super().attribute(owner, name)

    def call(self, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
        if isinstance(callee, Record) and callee.kind == "launcher":
            return self.launched(callee, args, keywords)
        found = (
            NotImplemented if UNKNOWN_KEYWORDS in keywords else self._known(callee, args, keywords)
        )
        given, owner = [*args, *keywords.values()], getattr(callee, "owner", None)
        is_torchs = isinstance(owner, Tensor) or _is_of_library(callee)
        if (
            is_torchs
            and callee.name.rpartition(".")[2] in _OF_ALL_ELEMENTS
            and "out" not in keywords
        ):
            self.note_read(owner, *args)
            return self.result(owner, given) if found is NotImplemented else found
        found = self.not_followed(callee, given) if found is NotImplemented else found
        if isinstance(callee, Function | External | Opaque) and not _is_of_library(callee):
            self._note_numbers(found, given)
        return found

    def _note_numbers(self, made: Value, given: list[Value]) -> None:
        for each in made if isinstance(made, tuple) else (made,):
            own = each.storage if isinstance(each, Tensor) else each
            if isinstance(own, Opaque | Storage):
                self.made_with[own.name] = tuple(x for x in given if isinstance(x, int | Term))

    def _known(self, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
        match callee:
            case Opaque(name=name) if name == SMS:
                return callee
            case Function() if SM_COUNT.search(getattr(callee.node, "name", "")):
                return self._sm_count(callee, args, keywords)
            case Function():
                return self.called(callee, args, keywords)
            case Record(kind="partial", fields=bound):
                return self.call(bound["of"], bound["args"] + args, bound["keywords"] | keywords)
            case Record(kind="autotune" | "heuristics") if len(args) == 1:
                return decorated(args[0], callee)
            case Method(owner=Tensor(contents=()) as tensor, name="tolist"):
                return self.sampled(tensor)
            case Method(owner=Tensor() as tensor) if callee.name in _RESHAPING | _VIEWS_IN_PLACE:
                return self._reshaped_in_place(tensor, callee.name, args, keywords)
            case Method(owner=Tensor(contents=()) as tensor, name="sum") if not args:
                self.note_total(tensor, are_offsets=False)
            case Method(owner=Tensor() as tensor):
                return tensor_method(self, tensor, callee.name, args, keywords)
            case Method(owner=Record(kind="kernel") as kernel, name="run") if "grid" in keywords:
                rest = {x: y for x, y in keywords.items() if x not in ("grid", "warmup")}
                if keywords.get("warmup") is False:
                    return self.launched(self.subscript(kernel, keywords["grid"]), args, rest)
            case Method(owner=Record(kind="kernel"), name="warmup"):  # it only compiles
                return None
            case Method(owner=Sizes() as sizes, name="numel"):
                return tensor_method(self, sizes.tensor, "numel", [], {})
            case Method(owner=tuple(sizes), name="numel"):  # of a slice of a shape
                return library_call(self, "math.prod", [sizes], {})
            case Method(owner=Term() | Cond() | int() as number, name="item"):  # of a table's entry
                return number
            case Method(owner=Term() as number, name="bit_length"):
                return Record("bit_length", {"of": number})
            case Method(owner=Record(kind="Config") as config, name="all_kwargs"):
                return config.fields["kwargs"]
            case Method(owner=list(own), name="extend") if len(args) == 1:
                own += self.items(args[0])
                return None
            case Method(owner=dict(table), name="get") if args and is_unsettled(args[0]):
                return table.get(self.key_in(table, args[0]), *args[1:])
            case Method(owner=list(own), name="pop" | "insert") if args:
                return container_method(
                    own, callee.name, [self.small(args[0]), *args[1:]], keywords
                )
            case Method():
                return container_method(callee.owner, callee.name, args, keywords)
            case External():
                return self._external(callee, args, keywords)
        return NotImplemented

    def _sm_count(self, function: Function, args: list[Value], keywords: dict[str, Value]) -> Value:
        """One that depends on the platform is the device's."""
        with self.inputs.aside(), contextlib.suppress(Rejected, Unreadable):
            return number_or_sms(self.called(function, args, keywords))
        return Opaque(SMS)

    def _reshaped_in_place(
        self, tensor: Tensor, name: str, args: list[Value], keywords: dict[str, Value]
    ) -> Value:
        """Every name for the tensor sees its new shape."""
        made: Value = NotImplemented
        with contextlib.suppress(Unreadable):
            if name in _VIEWS_IN_PLACE:
                made = tensor_method(self, tensor, name[:-1], args, keywords)
            elif name == "resize_" and not keywords:
                made = resized(self, tensor, args)
        if made is NotImplemented:
            made = self.tensor(self.not_followed(Method(tensor, name), args))
        given = self.tensors.given
        given |= {owner: made for owner, each in given.items() if each is tensor}
        self.lost |= {at: (old, made) for at, (old, new) in self.lost.items() if new is tensor}
        self.lost[id(tensor)] = tensor, made
        return made

    def _external(self, callee: External, args: list[Value], keywords: dict[str, Value]) -> Value:
        name = "autotune" if "tune" in callee.last else callee.last
        if name in _FIELDS:
            return Record(name, dict(zip(_FIELDS[name], args, strict=False)) | keywords)
        call: list[Value] = [name, *args]
        match call:
            case name, a, b if name in _CDIV:
                return self.binary("//", self.binary("+", a, self.binary("-", b, 1)), b)
            case name, a if name in _POWER_OF_2:
                return sym.next_power_of_2(self.integer(a))
            case "constexpr" | "wrap_triton" | "capture_triton" | "maybe_wrap_dim", value:
                return value
            case "jit", Function() as function:
                return Record("kernel", {"function": function, "decorators": ()})
            case "partial", function, *given:
                return Record("partial", {"of": function, "args": given, "keywords": keywords})
            case "from_tensor", base, *rest:
                tensor, block = self.tensor(base), rest[0] if rest else keywords["block_shape"]
                self.tensors.fix_rank(tensor, len(self.items(block)))
                padding = rest[1] if rest[1:] else keywords.get("padding", "zero")
                fields = tensor, tensor.shape, tensor.strides, block, padding
                return Record(
                    "TensorDescriptor", dict(zip(_FIELDS["TensorDescriptor"], fields, strict=True))
                )
            case "isinstance", value, classes if names := class_names(classes):
                return self._is_instance(value, names)
            case "getattr", owner, str(attribute):
                return self.attribute(owner, attribute)
            case "sqrt", Term() as square if callee.name == "math.sqrt" and square.low >= 1:
                return Real(sources=self.sources_of(square), square=square)
            case "ceil", Real(square=Term() as square):
                return self._root(square)
            case "gcd", Term() as a, int(b) if b > 0:
                unit = self.inputs.size(self.result(a), "", 1, b)
                self.inputs.limits.append(sym.equal(sym.mod(a, unit), 0))
                return unit
            case "len", Opaque() as value if self.is_sequence(value) and not self.is_listed(value):
                return len(self.items(value)) if value in self.lists else self.length(value)
            case "len", Members() as members:
                is_repeated = (
                    any_of(self.truth(self.binary("==", x, y)) for y in members[:at])
                    for at, x in enumerate(members)
                )
                return plain(sum((sym.where(each, 0, 1) for each in is_repeated), ZERO))
            case "len", value if self.is_tensor(value):
                return tensor_method(self, self.tensor(value), "size", [0], {})
            case name, Opaque() as value if name in _FOLDS and self.is_unread_list(value):
                return Opaque(f"{name}({value.name})")
            case "len", Opaque() as value if value not in self.lists:
                return (
                    tensor_method(self, self.tensor(value), "size", [0], {})
                    if not self.is_listed(value)
                    else len(self.items(value))
                )
            case "tuple" | "Size", Sizes() as sizes:  # its use may yet reveal the rank
                return sizes
            case "len", Sizes() as sizes:
                return self.tensors.ndim(sizes.tensor)
            case "prod", Sizes() as sizes:
                return tensor_method(self, sizes.tensor, "numel", [], {})
            case "int", Tensor():
                return self.integer(self.result())
            case "int", Opaque() as value if not self.is_tensor(value):
                self.classes[value] = {"int"}
                return value
            case "iinfo", DType(name=str(kind), bits=int(bits)):
                low = 0 if kind.startswith("u") else -(2 ** (bits - 1))
                return Record(name, {"min": low, "max": low + 2**bits - 1, "bits": bits})
            case "_check" | "_assert", test, *_:
                return self.inputs.require(self.truth(test))
            case name, *_ if name in _NOT_OF_SIZES:
                return Opaque(self.inputs.unique(name))
        if SM_COUNT.search(name):
            return Opaque(SMS)
        known = f"torch.{name}", f"torch.Tensor.{name}", f"torch.nn.functional.{name}"
        if callee.name in known and name != "Size":
            return torch_function(self, name, args, keywords)
        return library_call(self, callee.name, args, keywords)

    def _is_instance(self, value: Value, names: set[str]) -> Value:
        if not isinstance(value, Opaque):
            known = is_instance(value, names)
            return Opaque(self.inputs.unique("isinstance")) if known is None else known
        test = self.inputs.flag(Opaque(f"isinstance({value.name}, {sorted(names)})"))
        if names <= SEQUENCES:
            self.sequences.setdefault(value, test)
        return test

    def _root(self, square: Term) -> Term:
        """`math.ceil(math.sqrt(square))`."""
        root = self.inputs.size(self.result(square), "", 1, math.isqrt(square.high) + 1)
        self.inputs.limits.append(sym.at_most(square, root * root))
        return root

    def not_followed(self, callee: Value, args: list[Value]) -> Value:
        """It may write to a tensor, change a list, or refuse some sizes."""
        owner = callee.owner if isinstance(callee, Method) else callee
        name = getattr(callee, "name", "")
        for each in () if name.rpartition(".")[2] in _READ_ONLY else (owner, *args):
            is_kernel = isinstance(each, Record) and each.kind in ("kernel", "launcher")
            if is_kernel and each.fields["function"].node is self.kernel:
                raise Unreadable(f"{quoted(self.node)} does something with a kernel")
            self.lose(each, _is_of_library(callee))
        if _CHECK.search(name.rpartition(".")[2]):
            self.inputs.doubts |= self.sources_of(args)
        if isinstance(callee, Opaque | External) and is_constant(args):
            return Opaque(f"{name}({', '.join(map(repr, args))})", sources=self.sources_of(callee))
        return self.result(owner, args)

    def set_outside(self, function: Function, values: Mapping[str, Value]) -> None:
        """Gives its `nonlocal` variables these values, or else unknown ones."""
        declared = (x for x in nodes_in(function.node) if isinstance(x, ast.Nonlocal))
        for name in (x for each in declared for x in each.names):
            scope = next((each for each in function.scope.maps if name in each), {})
            scope[name] = values[name] if name in values else self.result()

    def lose(self, value: Value, keeps_lists: bool = False) -> None:
        """Forgets what code that is not followed may have changed."""
        if isinstance(value, Tensor):
            value.storage.add_user(self.node, value)
        elif isinstance(value, Record) and value.kind == "TensorDescriptor":
            self.lose(value.fields.get("base"))
        elif isinstance(value, Function):
            self.set_outside(value, {})
        elif isinstance(value, list | dict | tuple):
            for each in value.values() if isinstance(value, dict) else value:
                self.lose(each, keeps_lists)
            if not (keeps_lists or isinstance(value, tuple)):
                self.lost[id(value)] = value, self.result(value)


def _is_of_library(callee: Value) -> bool:
    return isinstance(callee, External) and callee.name.startswith(("torch.", "math."))


def decorated(kernel: Value, decorator: Value) -> Record:
    if not (isinstance(kernel, Record) and kernel.kind == "kernel"):
        raise Unreadable("a decorator of Triton's is put on something that is no kernel")
    return Record(
        "kernel", kernel.fields | {"decorators": (decorator, *kernel.fields["decorators"])}
    )
