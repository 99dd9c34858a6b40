"""CUDA C++ to the kernel IR, with libclang and no toolkit.

``worker`` parses, in a process of its own, and sends a plain ``tree``. ``lowering`` turns that into IR.
``include`` holds the device library, written in C++ wherever C++ can say it.
"""

from kraise_lab.frontend.cpp.definition import CppDefinition
from kraise_lab.frontend.cpp.native import NativeParameter, NativeSource
from kraise_lab.frontend.cpp.symbols import Symbol
from kraise_lab.frontend.cpp.unit import Unit, parse

__all__ = ["CppDefinition", "NativeParameter", "NativeSource", "Symbol", "Unit", "parse"]
