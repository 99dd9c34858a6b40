"""The types, variables and functions that a kernel reaches, as tables of plain data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import libclang
from .libclang import Cursor, K, TranslationUnit, Type, children, clang, is_null, spelling, text
from .survey import qualified_name

VOID, BOOL, NULLPTR, POINTER, LVALUE_REF, RVALUE_REF, RECORD, ENUM, FUNCTION = (
    2,
    3,
    24,
    101,
    *range(103, 107),
    111,
)
ARRAY, UNSIZED_ARRAY = 112, 114
_UNSIGNED, _SIGNED = range(4, 12), range(13, 20)
_FLOATS = {
    "float": "float32",
    "double": "float64",
    "__kraise::float16": "float16",
    "__kraise::bfloat16": "bfloat16",
}


def declared_type(cursor: Cursor) -> Type:
    canonical: Type = clang.getCanonicalType(clang.getCursorType(cursor))
    return canonical


def identity(declaration: Cursor) -> int:
    address: int = clang.getCanonicalCursor(declaration).decl
    return address


def annotation(inner: list[Cursor]) -> str:
    return next((spelling(child) for child in inner if child.kind == K.ANNOTATE), "")


class Tables:
    """``code`` exports an expression or a statement, and gives its number."""

    def __init__(self, unit: TranslationUnit, code: Callable[[Cursor], int]) -> None:
        self.unit = unit
        self.code = code
        self.types: list[dict[str, Any]] = []
        self.variables: dict[int, dict[str, Any]] = {}
        self.functions: dict[int, dict[str, Any]] = {}
        self.reached: dict[int, tuple[int, int, int]] = {}
        """The extent of each declaration that the kernel depends on."""
        self._type_numbers: dict[int, int] = {}
        self._unexported: list[tuple[dict[str, Any], Cursor]] = []

    def finish(self) -> None:
        while self._unexported:
            self._function_body(*self._unexported.pop())

    def reach(self, declaration: Cursor) -> None:
        if is_null(declaration) or declaration.decl in self.reached:
            return
        self.reached[declaration.decl] = self.unit.position(declaration, outermost=True)
        if declaration.kind == K.ENUM_CONSTANT:
            self.reach(clang.getCursorSemanticParent(declaration))
        elif declaration.kind not in K.FUNCTIONS:
            self.reach_names(declaration)

    def reach_names(self, cursor: Cursor) -> None:
        """Follows the names in code that is not exported, such as a type or a folded constant."""
        if cursor.kind in (K.TYPE_REF, K.TEMPLATE_REF, K.DECL_REF):
            self.reach(clang.getCursorReferenced(cursor))
        for child in children(cursor):
            if child.kind not in K.FUNCTIONS and child.kind != K.FRIEND:
                self.reach_names(child)

    # Types

    def type(self, canonical: Type) -> int:
        """The number of the type, without its qualifiers."""
        number = self._type_numbers.get(canonical.identity)
        if number is None:
            plain = clang.getUnqualifiedType(canonical) if canonical.kind else canonical
            number = self._type_numbers.get(plain.identity)
            if number is None:
                number = self._type_numbers[plain.identity] = len(self.types)
                self.types.append({"kind": "unsupported", "name": text(clang.getTypeSpelling(plain))})
                self.types[number].update(self._describe(plain, self.types[number]["name"]))
            self._type_numbers[canonical.identity] = number
        return number

    def _describe(self, type: Type, name: str) -> dict[str, Any]:
        kind = type.kind
        if kind == ENUM and name not in _FLOATS:
            self.reach(clang.getTypeDeclaration(type))
            underlying = clang.getEnumDeclIntegerType(clang.getTypeDeclaration(type))
            return self._describe(clang.getCanonicalType(underlying), name)
        if kind == BOOL or name in _FLOATS:
            return {"kind": "scalar", "scalar": _FLOATS.get(name, "bool")}
        if kind in _SIGNED or kind in _UNSIGNED:
            return {
                "kind": "scalar",
                "scalar": f"{'u' * (kind in _UNSIGNED)}int{8 * clang.Type_getSizeOf(type)}",
            }
        if kind in (POINTER, LVALUE_REF, RVALUE_REF):
            target = clang.getPointeeType(type)
            const = bool(clang.isConstQualifiedType(target))
            return {
                "kind": "pointer",
                "target": self.type(target),
                "const": const,
                "reference": kind != POINTER,
            }
        if kind == NULLPTR:
            return {"kind": "pointer", "target": None, "const": False, "reference": False}
        if kind in (ARRAY, UNSIZED_ARRAY):
            element = self.type(clang.getCanonicalType(clang.getArrayElementType(type)))
            return {"kind": "array", "element": element, "length": max(clang.getArraySize(type), 0)}
        if kind == RECORD and clang.Type_getSizeOf(type) >= 0:
            return self._record(type, name)
        return {"kind": {VOID: "void", FUNCTION: "function"}.get(kind, "unsupported")}

    def _record(self, type: Type, name: str) -> dict[str, Any]:
        declaration = clang.getTypeDeclaration(type)
        if name.endswith(")") and name.startswith("(lambda"):
            return {"kind": "closure"}
        self.reach(declaration)
        members = libclang.members(type)
        record = {
            "kind": "record",
            "size": clang.Type_getSizeOf(type),
            "align": clang.Type_getAlignOf(type),
            "union": declaration.kind == K.UNION,
            "fields": [self._field(field) for field in libclang.fields(type)],
            "bases": [self.type(declared_type(member)) for member in members if member.kind == K.BASE],
            **_special_members(members),
        }
        for constructor in filter(_is_written_default_constructor, members):
            if constructor.kind == K.CONSTRUCTOR and _runs_on_device(constructor):
                self.function(constructor)
        return record

    def _field(self, field: Cursor) -> dict[str, Any]:
        type, bits = declared_type(field), clang.getFieldDeclBitWidth(field)
        last = next(reversed(children(field)), field)
        has_default = (
            last.kind in K.EXPRESSIONS
            and bits < 0
            and clang.getCursorExtent(last).end == clang.getCursorExtent(field).end
            and (type.kind == LVALUE_REF or self.type(libclang.expression_type(last)) == self.type(type))
        )
        name = spelling(field)
        return {
            "id": identity(field),
            "name": name if name.isidentifier() else "",
            "type": self.type(type),
            "bit_offset": clang.Cursor_getOffsetOfField(field),
            "bits": bits if bits >= 0 else None,
            "default": self.code(last) if has_default else None,
        }

    # Variables and functions

    def variable(self, cursor: Cursor, type: Type | None = None) -> int:
        key = identity(cursor)
        if key in self.variables:
            return key
        if cursor.kind == K.VARIABLE and not is_null(definition := clang.getCursorDefinition(cursor)):
            cursor = definition
        inner = children(cursor)
        initial = clang.Cursor_getVarDeclInitializer(cursor)
        if type is None:
            type = declared_type(cursor)
            if type.kind in (ARRAY, UNSIZED_ARRAY) and not is_null(initial):
                type = type if (given := libclang.expression_type(initial)).kind != POINTER else given
        storage = _storage(cursor, {child.kind for child in inner})
        entry = self.variables[key] = {
            "name": spelling(cursor) if storage == "automatic" else qualified_name(cursor),
            "at": self.unit.position(cursor),
            "storage": storage,
            "const": bool(clang.isConstQualifiedType(type)),
            "restricted": bool(clang.isRestrictQualifiedType(declared_type(cursor))),
            "builtin": annotation(inner),
            "initial": None,
        }
        entry["type"] = self.type(type)
        if storage != "automatic":
            self.reach(cursor)
        if not is_null(initial) and cursor.kind != K.PARAM and storage in ("static", "device", "constant"):
            entry["initial"] = self.code(initial)
        for child in inner:
            if child.stmt != initial.stmt or child.kind not in K.CODE:
                self.reach_names(child)
        return key

    def function(self, cursor: Cursor) -> int:
        key = identity(cursor)
        if key not in self.functions:
            definition = clang.getCursorDefinition(cursor)
            entry = self.functions[key] = {
                "name": spelling(cursor),
                "body": None,
                "defaults": [],
                "initializers": [],
            }
            self._unexported.append((entry, cursor if is_null(definition) else definition))
        return key

    def _function_body(self, entry: dict[str, Any], cursor: Cursor) -> None:
        self.reach(cursor)
        type, inner = declared_type(cursor), children(cursor)
        owner = clang.getCursorSemanticParent(cursor)
        is_member = cursor.kind != K.FUNCTION and not clang.CXXMethod_isStatic(cursor)
        params = []
        for n, param in enumerate(libclang.arguments(cursor)):
            params.append(self.variable(param, clang.getArgType(type, n)))
        entry.update(
            at=self.unit.position(cursor),
            params=params,
            type=self.type(type),
            constructor=cursor.kind == K.CONSTRUCTOR,
            inherited=cursor.kind == K.CONSTRUCTOR and _plain_name(cursor) != _plain_name(owner),
            kernel=any(child.kind == K.GLOBAL_ATTR for child in inner),
            result=self.type(clang.getResultType(type)),
            owner=self.type(declared_type(owner)) if is_member else None,
            defaulted=bool(clang.CXXMethod_isDefaulted(cursor)),
            builtin=annotation(inner),
        )
        if _is_written_default_constructor(cursor):
            self.types[entry["owner"]]["constructor"] = identity(cursor)
            defaults = map(clang.Cursor_getVarDeclInitializer, libclang.arguments(cursor))
            entry["defaults"] = [self.code(default) for default in defaults if not is_null(default)]
        member = None
        for child in inner:
            if child.kind == K.BLOCK:
                entry["body"] = self.code(child)
            elif child.kind == K.MEMBER_REF:
                member = identity(clang.getCursorReferenced(child))
            elif cursor.kind == K.CONSTRUCTOR and child.kind in K.EXPRESSIONS:
                initialised = libclang.expression_type(child)
                if member is not None or initialised.kind == RECORD:
                    entry["initializers"].append((member, self.code(child)))
                member = None
            elif child.kind != K.PARAM:
                self.reach_names(child)


def _plain_name(cursor: Cursor) -> str:
    return spelling(cursor).partition("<")[0]


def _storage(variable: Cursor, attributes: set[int]) -> str:
    if K.SHARED_ATTR in attributes:
        return "dynamic" if clang.Cursor_hasVarDeclExternalStorage(variable) == 1 else "shared"
    if clang.Cursor_hasVarDeclGlobalStorage(variable) != 1:
        return "automatic"
    if clang.getCursorSemanticParent(variable).kind in K.FUNCTIONS:
        return "static"
    return (
        "constant" if K.CONSTANT_ATTR in attributes else "device" if K.DEVICE_ATTR in attributes else "static"
    )


def _is_written(member: Cursor) -> bool:
    definition = clang.getCursorDefinition(member)
    return not any(
        clang.CXXMethod_isDefaulted(c) or clang.CXXMethod_isDeleted(c) for c in (member, definition)
    )


def _is_written_default_constructor(member: Cursor) -> bool:
    return bool(clang.CXXConstructor_isDefaultConstructor(member)) and _is_written(member)


def _runs_on_device(function: Cursor) -> bool:
    is_marked = any(child.kind == K.DEVICE_ATTR for child in children(function))
    return is_marked or "constexpr" in libclang.heading(function)


def _special_members(members: list[Cursor]) -> dict[str, Any]:
    """What the class does that leaves no trace where it is used."""
    copying = (
        clang.CXXConstructor_isCopyConstructor,
        clang.CXXConstructor_isMoveConstructor,
        clang.CXXMethod_isCopyAssignmentOperator,
        clang.CXXMethod_isMoveAssignmentOperator,
    )
    found: dict[str, Any] = {"constructs": False, "copies": False, "refusal": ""}
    # One that is no template is preferred.
    if defaults := list(filter(clang.CXXConstructor_isDefaultConstructor, members)):
        found["constructs"] = _is_written(min(defaults, key=lambda member: member.kind != K.CONSTRUCTOR))
    for member in members:
        if clang.isVirtualBase(member) or (member.kind in K.FUNCTIONS and clang.CXXMethod_isVirtual(member)):
            found["refusal"] = "a class with virtual functions or bases"
        elif member.kind == K.DESTRUCTOR:
            inner = children(clang.getCursorDefinition(member))
            if inner and _runs_on_device(member) and inner[-1].kind == K.BLOCK and children(inner[-1]):
                found["refusal"] = "a class whose destructor does something"
        elif member.kind in (K.CONSTRUCTOR, K.METHOD) and _is_written(member):
            found["copies"] |= any(test(member) for test in copying)
    return found
