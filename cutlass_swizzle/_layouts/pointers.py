"""The pointers that CuTe prints in front of a layout.

A swizzle that belongs to a pointer acts on byte addresses, and any other on elements.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from .._base.errors import InputError
from .._problems.elements import ELEMENTS
from .._problems.type_names import cutlass_name

Swizzle = tuple[int, int, int]  # bits, base, shift

_SWIZZLE = r"s<(?P<swizzle>\d\d?,\d\d?,-?\d\d?)>"
# smem_ptr[16b](0x400); in older versions smem_ptr_16b(0x400) and smem_ptr_S<3,4,3>_16b(0x400)
_IN_CPP = re.compile(
    rf"_?([gsr]mem_)?ptr(_{_SWIZZLE})?[_\[](?P<bits>\d{{1,3}})b\]?"
    r"(\(((?P<address>0x[\da-f]{1,16})|\w*|\(nil\))\))?",
    re.IGNORECASE,
)
# ptr<f16, smem, align<1024>, S<3,4,3>>
_IN_DSL = re.compile(rf"ptr<(?P<type>\w+), ?\w+(, ?align<\d+>)?(, ?{_SWIZZLE})?>", re.IGNORECASE)


class Pointer(NamedTuple):
    element_bits: int
    address: int
    swizzle: Swizzle | None

    def in_elements(self, swizzle: Swizzle) -> tuple[Swizzle, int]:
        """The same swizzle on elements, and the element of its pattern at which this points.

        >>> Pointer(16, 0x480, None).in_elements((3, 4, 3))
        ((3, 3, 3), 64)
        """
        bits, base, shift = swizzle
        if self.element_bits.bit_count() != 1 or self.element_bits > 8 << base:
            raise InputError(
                f"Sw<{bits},{base},{shift}> moves runs of {1 << base} bytes, which would cut "
                f"{self.element_bits}-bit elements apart."
            )
        period = 1 << (bits + base + abs(shift))
        start = self.address % period * 8 // self.element_bits
        return (bits, base + 4 - self.element_bits.bit_length(), shift), start


def pointer_at(text: str, start: int) -> tuple[Pointer, int] | None:
    """The pointer that is printed from `start` on, and where it ends."""
    if found := _IN_CPP.match(text, start):
        bits, address = int(found["bits"]), int(found["address"] or "0", 16)
    elif found := _IN_DSL.match(text, start):
        name = re.sub(r"^i(?=\d)", "s", found["type"])  # MLIR's integers
        element = ELEMENTS.get(cutlass_name(name))
        bits, address = element.bits if element else 0, 0
    else:
        return None
    if not 1 <= bits <= 128:
        raise InputError(f"The pointer {found[0]!r:.60} has no element type of 1 to 128 bits.")
    swizzle = None
    if found["swizzle"]:
        width, base, shift = map(int, found["swizzle"].split(","))
        swizzle = width, base, shift
    return Pointer(bits, address, swizzle), found.end()
