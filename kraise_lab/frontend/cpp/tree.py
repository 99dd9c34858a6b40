"""The typed syntax tree that the worker sends: a kernel, and all that it reaches."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kraise_lab import ir
from kraise_lab.frontend.cpp.types import (
    VOID,
    ArrayType,
    ClosureType,
    CType,
    Field,
    FunctionType,
    PointerType,
    RecordType,
    ScalarType,
)


class Position(NamedTuple):
    """A file's number, and a range of its bytes."""

    file: int
    start: int
    end: int

    def contains(self, other: Position) -> bool:
        return self.file == other.file and self.start <= other.start < max(self.end, self.start + 1)

    def without(self, other: Position) -> list[Position]:
        if not self.overlaps(other):
            return [self]
        parts = self._replace(end=other.start), self._replace(start=other.end)
        return [part for part in parts if part.start < part.end]

    def overlaps(self, other: Position) -> bool:
        return self.contains(other) or other.contains(self)


@dataclass(eq=False, slots=True)
class Node:
    """An expression or a statement.

    ============================ ============================== ==========================================
    kind                         data                           children
    ============================ ============================== ==========================================
    constant, string             the value
    zero, omitted, this                                         (omitted: left out of a braced list)
    variable, function           the declaration
    member                       the field's identity           the object, unless it is ``this``
    unary, binary, assign        the operator (less its ``=``)  operands
    implicit, cast                                              operand
    reinterpret, bitcast                                        operand
    subscript, conditional, list                                operands
    sequence                                                    effects, then the result
    call                         the function, if it is named   [a pointer to it], arguments
    method                       the function                   the object, arguments
    construct, default           the constructor                arguments (default: as in ``T x;``)
    lambda                                                      variables to copy, and declarations
    declare                      the variable                   [initialiser]
    share                        the shared variable
    unpack                                                      a declaration, the names of its parts
    block                        whether it only declares       statements
    break, continue
    if, return, switch                                          test or result, branches
    loop, do                                                    test, body, [step]; for do: body, test
    each                         the hidden iterator            the range, a declaration, body
    case                         its value or range, if any     statement
    unsupported                  the construct's name, if known
    ============================ ============================== ==========================================
    """

    kind: str
    type: CType
    glvalue: bool
    volatile: bool
    at: Position
    children: list[Node]
    data: Any

    @property
    def is_literal(self) -> bool:
        """Whether it is arithmetic on constants."""
        kinds = ("constant", "implicit", "cast", "binary")
        return self.kind in kinds and all(child.is_literal for child in self.children)


@dataclass(eq=False)
class Variable:
    name: str
    type: CType
    at: Position
    storage: Literal["automatic", "static", "shared", "dynamic", "device", "constant"]
    const: bool
    restricted: bool
    builtin: str
    initial: Node | None = None
    """Of a variable that is not automatic."""
    changes: bool = False
    """The source does more with it than read its value."""

    @property
    def is_symbol(self) -> bool:
        fixed = self.builtin or (self.const and self.initial)
        return self.storage in ("device", "constant") and not (fixed or self.type.holds_pointers)


@dataclass(eq=False)
class Function:
    name: str
    at: Position
    params: list[Variable]
    type: CType
    result: CType
    owner: CType | None
    """The class, for a member that is not static."""
    defaulted: bool
    is_constructor: bool
    is_inherited: bool
    """A constructor of a base, taken with ``using``."""
    is_kernel: bool
    builtin: str
    """The words of the prelude's annotation, which say what operation it is."""
    body: Node | None = None
    defaults: list[Node] = field(default_factory=list)
    """The arguments of a default constructor that has parameters."""
    initializers: list[tuple[int | None, Node]] = field(default_factory=list)
    """A constructor's: a field's identity, or None for a base or the class itself."""


class Tree:
    def __init__(self, answer: dict[str, Any]) -> None:
        types = [_new_type(entry) for entry in answer["types"]]
        variables = {
            key: Variable(
                v["name"],
                types[v["type"]],
                Position(*v["at"]),
                v["storage"],
                v["const"],
                v["restricted"],
                v["builtin"],
            )
            for key, v in answer["variables"]
        }
        functions = {
            key: Function(
                f["name"],
                Position(*f["at"]),
                [variables[param] for param in f["params"]],
                types[f["type"]],
                types[f["result"]],
                None if f["owner"] is None else types[f["owner"]],
                f["defaulted"],
                f["constructor"],
                f["inherited"],
                f["kernel"],
                f["builtin"],
            )
            for key, f in answer["functions"]
        }
        nodes = _nodes(answer["nodes"], types, variables, functions)
        for key, entry in answer["variables"]:
            variables[key].initial = None if entry["initial"] is None else nodes[entry["initial"]]
        for key, entry in answer["functions"]:
            functions[key].body = None if entry["body"] is None else nodes[entry["body"]]
            functions[key].defaults = [nodes[n] for n in entry["defaults"]]
            functions[key].initializers = [(member, nodes[n]) for member, n in entry["initializers"]]
        _link_types(answer["types"], types, nodes, functions)

        self.kernel = functions.get(answer["root"])
        self.symbols = sorted((v for v in variables.values() if v.is_symbol), key=lambda v: v.at)
        self.addressed = list(dict.fromkeys(node.data for node in nodes if node.kind == "function"))
        """The functions that are named without being called."""
        records = [type for type in types if isinstance(type, RecordType)]
        self.fields = {member.id: member for record in records for member in record.fields}
        self.builtins = {function.builtin for function in functions.values()}
        self.is_incomplete = any(node.kind == "unsupported" for node in nodes)
        self.reached = [Position(*at) for at in answer["reached"]]
        self.declared_names = {
            *(declared.name.rpartition("::")[2] for declared in variables.values()),
            *(function.name for function in functions.values()),
            *(member.name for member in self.fields.values()),
        }


def _new_type(entry: dict[str, Any]) -> CType:
    if entry["kind"] == "scalar":
        return ScalarType(entry["name"], ir.Type(entry["scalar"]))
    classes = {
        "pointer": PointerType,
        "array": ArrayType,
        "record": RecordType,
        "closure": ClosureType,
        "function": FunctionType,
    }
    return VOID if entry["kind"] == "void" else classes.get(entry["kind"], CType)(entry["name"])


def _nodes(
    rows: list[list[Any]], types: list[CType], variables: dict[int, Variable], functions: dict[int, Function]
) -> list[Node]:
    nodes: list[Node] = []
    for kind, type, glvalue, volatile, at, inner, data in rows:
        if kind in ("variable", "declare", "share", "each"):
            data = variables[data]
        elif kind in ("function", "call", "method", "construct", "default"):
            data = functions.get(data)
        children = [nodes[n] for n in inner]
        for child in children:
            if child.kind == "variable" and (kind != "implicit" or glvalue):
                child.data.changes = True
        nodes.append(
            Node(
                kind, VOID if type is None else types[type], glvalue, volatile, Position(*at), children, data
            )
        )
    return nodes


def _link_types(
    entries: list[dict[str, Any]], types: list[CType], nodes: list[Node], functions: dict[int, Function]
) -> None:
    records = []
    for type, entry in zip(types, entries, strict=True):
        if isinstance(type, PointerType):
            type.target = VOID if entry["target"] is None else types[entry["target"]]
            type.const, type.reference = entry["const"], entry["reference"]
        elif isinstance(type, ArrayType):
            type.element, type.length = types[entry["element"]], entry["length"]
        elif isinstance(type, RecordType):
            type.nbytes, type.alignment, type.union = entry["size"], entry["align"], entry["union"]
            type.constructs, type.copies, type.refusal = (
                entry["constructs"],
                entry["copies"],
                entry["refusal"],
            )
            type.constructor = functions.get(entry.get("constructor", 0))
            type.bases = [Field(None, "", types[base], 0) for base in entry["bases"]]
            records.append((type, entry))
    for record, entry in records:
        record.fields = [
            _field(f, types[f["type"]], nodes) for f in entry["fields"] if f["name"] or f["bits"] is None
        ]
    for record, _ in records:
        _place_bases(record)
        if any(field.offset % field.type.align or field.type.align > record.align for field in record.fields):
            record.refusal = "a packed struct"


def _field(entry: dict[str, Any], type: CType, nodes: list[Node]) -> Field:
    default = None if entry["default"] is None else nodes[entry["default"]]
    if entry["bits"] is None:
        return Field(entry["id"], entry["name"], type, entry["bit_offset"] // 8, default)
    word, first = divmod(entry["bit_offset"], 8 * type.size)
    return Field(entry["id"], entry["name"], type, word * type.size, default, (first, entry["bits"]))


def _place_bases(record: RecordType) -> None:
    """libclang gives no offsets of bases. They lie in order, and empty ones take no room."""
    end, padded = 0, False
    for base in record.bases:
        if any(isinstance(part, ScalarType | PointerType) for part in base.type.parts()):
            base.offset = -(-end // base.type.align) * base.type.align
            end = base.offset + base.type.size
            if padded:
                record.refusal = "a class with several bases, one of which ends in padding"
            members = base.type.fields if isinstance(base.type, RecordType) else []
            padded = bool(members) and members[-1].offset + members[-1].type.size < base.type.size
