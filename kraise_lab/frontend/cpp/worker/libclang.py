"""The part of libclang's C interface that we use.

``clang.cindex`` lacks operator kinds, evaluation and initialisers, raises on kinds that it does not know,
and takes longer to import than a kernel takes to parse.
"""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_longlong, c_size_t, c_uint, c_ulong, c_void_p
from typing import Any


class Cursor(ctypes.Structure):
    _fields_ = (("kind", c_int), ("xdata", c_int), ("decl", c_void_p), ("stmt", c_void_p), ("unit", c_void_p))


class Type(ctypes.Structure):
    _fields_ = (("kind", c_int), ("identity", c_void_p), ("unit", c_void_p))


class Location(ctypes.Structure):
    _fields_ = (("data", c_void_p * 2), ("raw", c_uint))


class Range(ctypes.Structure):
    _fields_ = (("data", c_void_p * 2), ("begin", c_uint), ("end", c_uint))


class String(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


class Token(ctypes.Structure):
    _fields_ = (("data", c_uint * 4), ("pointer", c_void_p))


class UnsavedFile(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("contents", c_char_p), ("length", c_ulong))


class K:
    """Cursor kinds."""

    UNEXPOSED_DECL, STRUCT, UNION, CLASS, ENUM, FIELD, ENUM_CONSTANT, FUNCTION, VARIABLE, PARAM = range(1, 11)
    METHOD, NAMESPACE, LINKAGE, CONSTRUCTOR, DESTRUCTOR, CONVERSION, TYPE_PARAM, VALUE_PARAM = range(21, 29)
    TEMPLATE_PARAM, FUNCTION_TEMPLATE, CLASS_TEMPLATE, PARTIAL_SPECIALIZATION = range(29, 33)
    TYPEDEF, TYPE_ALIAS, ALIAS_TEMPLATE = 20, 36, 601
    TYPE_REF, BASE, TEMPLATE_REF, MEMBER_REF, VARIABLE_REF = 43, 44, 45, 47, 50
    UNEXPOSED, DECL_REF, MEMBER, CALL = range(100, 104)
    INTEGER, FLOATING, STRING, CHARACTER, PAREN, UNARY, SUBSCRIPT, BINARY = 106, 107, *range(109, 115)
    COMPOUND_ASSIGN, CONDITIONAL, C_CAST, COMPOUND_LITERAL, INIT_LIST = range(115, 120)
    STATEMENT_EXPR, GNU_NULL, STATIC_CAST, REINTERPRET_CAST, CONST_CAST = 121, 123, 124, 126, 127
    FUNCTIONAL_CAST, BOOL, NULLPTR, THIS, SIZEOF, SIZEOF_PACK, LAMBDA = 128, 130, 131, 132, 136, 143, 144
    UNEXPOSED_STMT, LABEL, BLOCK, CASE, DEFAULT, IF, SWITCH, WHILE, DO, FOR, GOTO = range(200, 211)
    CONTINUE, BREAK, RETURN, ASM, RANGE_FOR, NULL_STMT, DECL_STMT, BIT_CAST = (
        *range(212, 216),
        225,
        230,
        231,
        280,
    )
    ANNOTATE, CONSTANT_ATTR, DEVICE_ATTR, GLOBAL_ATTR, SHARED_ATTR, FRIEND = 406, 412, 413, 414, 416, 603

    FUNCTIONS = frozenset({FUNCTION, METHOD, CONSTRUCTOR, DESTRUCTOR, CONVERSION, FUNCTION_TEMPLATE})
    RECORDS = frozenset({STRUCT, UNION, CLASS, CLASS_TEMPLATE, PARTIAL_SPECIALIZATION})
    EXPRESSIONS = frozenset({*range(100, 200), BIT_CAST})
    CODE = frozenset(range(100, 300))


_CHILD_VISITOR = ctypes.CFUNCTYPE(c_int, Cursor, Cursor, ctypes.py_object)
_FIELD_VISITOR = ctypes.CFUNCTYPE(c_int, Cursor, ctypes.py_object)
_FILE_VISITOR = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Location), c_uint, ctypes.py_object)

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "createIndex": (c_void_p, c_int, c_int),
    "parseTranslationUnit": (c_void_p, c_void_p, c_char_p, c_void_p, c_int, c_void_p, c_uint, c_uint),
    "disposeTranslationUnit disposeDiagnostic EvalResult_dispose PrintingPolicy_dispose": (None, c_void_p),
    "getTranslationUnitCursor": (Cursor, c_void_p),
    "visitChildren": (c_uint, Cursor, _CHILD_VISITOR, ctypes.py_object),
    "Type_visitFields": (c_uint, Type, _FIELD_VISITOR, ctypes.py_object),
    "getInclusions": (None, c_void_p, _FILE_VISITOR, ctypes.py_object),
    "getCString": (c_char_p, String),
    "disposeString": (None, String),
    "getCursorSpelling": (String, Cursor),
    "getCursorPrintingPolicy": (c_void_p, Cursor),
    "PrintingPolicy_setProperty": (None, c_void_p, c_int, c_uint),
    "getCursorPrettyPrinted": (String, Cursor, c_void_p),
    "getTypeSpelling": (String, Type),
    "getFileName getDiagnosticSpelling": (String, c_void_p),
    "getBinaryOperatorKindSpelling": (String, c_int),
    "getCursorReferenced getCursorDefinition getCanonicalCursor getCursorSemanticParent"
    " getSpecializedCursorTemplate Cursor_getVarDeclInitializer": (Cursor, Cursor),
    "Cursor_getArgument": (Cursor, Cursor, c_uint),
    "getCursorType getEnumDeclIntegerType": (Type, Cursor),
    "getCanonicalType getUnqualifiedType getPointeeType getArrayElementType getResultType": (Type, Type),
    "getArgType": (Type, Type, c_uint),
    "getTypeDeclaration": (Cursor, Type),
    "isConstQualifiedType isRestrictQualifiedType isVolatileQualifiedType": (c_uint, Type),
    "Type_getSizeOf Type_getAlignOf getArraySize": (c_longlong, Type),
    "Cursor_getOffsetOfField": (c_longlong, Cursor),
    "Cursor_getNumArguments getCursorBinaryOperatorKind getCursorUnaryOperatorKind isCursorDefinition"
    " isInvalidDeclaration isVirtualBase getFieldDeclBitWidth Cursor_hasVarDeclGlobalStorage"
    " Cursor_hasVarDeclExternalStorage CXXMethod_isStatic CXXMethod_isVirtual CXXMethod_isDefaulted"
    " CXXMethod_isDeleted CXXMethod_isCopyAssignmentOperator CXXMethod_isMoveAssignmentOperator"
    " CXXConstructor_isDefaultConstructor CXXConstructor_isCopyConstructor"
    " CXXConstructor_isMoveConstructor": (c_int, Cursor),
    "Type_getNumTemplateArguments": (c_int, Type),
    "Cursor_Evaluate": (c_void_p, Cursor),
    "EvalResult_getKind EvalResult_isUnsignedInt getNumDiagnostics getNumDiagnosticsInSet"
    " getDiagnosticSeverity": (c_int, c_void_p),
    "EvalResult_getAsUnsigned": (ctypes.c_ulonglong, c_void_p),
    "EvalResult_getAsLongLong": (c_longlong, c_void_p),
    "EvalResult_getAsDouble": (c_double, c_void_p),
    "getCursorExtent": (Range, Cursor),
    "getCursorLocation": (Location, Cursor),
    "getRangeStart getRangeEnd": (Location, Range),
    "getRange": (Range, Location, Location),
    "getFileLocation getExpansionLocation": (None, Location, c_void_p, c_void_p, c_void_p, c_void_p),
    "getFileContents": (c_void_p, c_void_p, c_void_p, c_void_p),
    "tokenize": (None, c_void_p, Range, c_void_p, c_void_p),
    "disposeTokens": (None, c_void_p, c_void_p, c_uint),
    "getTokenLocation": (Location, c_void_p, Token),
    "getDiagnostic getDiagnosticInSet": (c_void_p, c_void_p, c_uint),
    "getChildDiagnostics": (c_void_p, c_void_p),
    "saveTranslationUnit": (c_int, c_void_p, c_char_p, c_uint),
    "getDiagnosticLocation": (Location, c_void_p),
}


class _Library:
    """``clang.getCursorType`` is the C function ``clang_getCursorType``, once ``load`` has run."""

    def load(self, path: str) -> None:
        library = ctypes.CDLL(path)
        for names, (result, *arguments) in _SIGNATURES.items():
            for name in names.split():
                function = getattr(library, f"clang_{name}")
                function.restype, function.argtypes = result, arguments
                setattr(self, name, function)
        self.index = clang.createIndex(0, 0)


clang: Any = _Library()

_CONTINUE = 1
_KEEP_GOING = 0x200
_TERSE_OUTPUT = 17
_collect_child = _CHILD_VISITOR(lambda cursor, _, found: found.append(cursor) or _CONTINUE)
_collect_field = _FIELD_VISITOR(lambda cursor, found: found.append(cursor) or _CONTINUE)
_collect_file = _FILE_VISITOR(
    lambda file, stack, depth, found: found.append(
        (file, Location.from_buffer_copy(stack[0]) if depth else None)
    )
)


def text(string: String) -> str:
    value: bytes = clang.getCString(string) or b""
    clang.disposeString(string)
    return value.decode(errors="replace")


def spelling(cursor: Cursor) -> str:
    return text(clang.getCursorSpelling(cursor))


def heading(declaration: Cursor) -> str:
    """Without its body, and with macros and template parameters replaced."""
    policy = clang.getCursorPrintingPolicy(declaration)
    clang.PrintingPolicy_setProperty(policy, _TERSE_OUTPUT, 1)
    printed = text(clang.getCursorPrettyPrinted(declaration, policy))
    clang.PrintingPolicy_dispose(policy)
    return printed


def children(cursor: Cursor) -> list[Cursor]:
    found: list[Cursor] = []
    clang.visitChildren(cursor, _collect_child, found)
    return found


def fields(record: Type) -> list[Cursor]:
    found: list[Cursor] = []
    clang.Type_visitFields(record, _collect_field, found)
    return found


def arguments(cursor: Cursor) -> list[Cursor]:
    """The arguments of a call, or the parameters of a function."""
    return [clang.Cursor_getArgument(cursor, n) for n in range(clang.Cursor_getNumArguments(cursor))]


def is_null(cursor: Cursor) -> bool:
    return cursor.kind in range(70, 74)


def evaluate(cursor: Cursor) -> int | float | None:
    """The value of a constant expression. Side effects are ignored, so ask only about pure ones."""
    result = clang.Cursor_Evaluate(cursor)
    if not result:
        return None
    kind = clang.EvalResult_getKind(result)
    value = None
    if kind == 1:
        unsigned = clang.EvalResult_isUnsignedInt(result)
        value = (clang.EvalResult_getAsUnsigned if unsigned else clang.EvalResult_getAsLongLong)(result)
    elif kind == 2:
        value = clang.EvalResult_getAsDouble(result)
    clang.EvalResult_dispose(result)
    return value


# What the C interface hides is read from clang's own objects, by its place in clang 18.
_VALUE_KIND_BITS = 0b11 << 8
_ZEROING_BIT = 1 << 22
_EXPR_TYPE_OFFSET = 8
_OTHER_FORM_OFFSET = 48
_RANGE_FOR_TEST_OFFSET = 48
_SPECIALIZATION_KIND_OFFSET = 180
_SPECIALIZATION_KIND_BITS = 0b111
_EXPLICIT_SPECIALIZATION = 2
_MAY_HAVE_DECAYED = frozenset({0, 111, 112, 114, 115})


def is_glvalue(expression: Cursor) -> bool:
    return bool(c_uint.from_address(expression.stmt).value & _VALUE_KIND_BITS)


def zeroes_first(construction: Cursor) -> bool:
    """Whether a call of a constructor is ``T()``, which zeroes the object, and not ``T object;``."""
    return bool(c_uint.from_address(construction.stmt).value & _ZEROING_BIT)


def expression_type(cursor: Cursor) -> Type:
    """The canonical type. libclang alone gives a parameter written ``a[]``, and all that is computed from
    it, the type of an array."""
    shown: Type = clang.getCanonicalType(clang.getCursorType(cursor))
    if shown.kind in _MAY_HAVE_DECAYED:
        identity = c_void_p.from_address(cursor.stmt + _EXPR_TYPE_OFFSET).value
        shown = clang.getCanonicalType(Type(1, identity, cursor.unit))
    return shown


def _children_with(cursor: Cursor, word: c_void_p | c_uint, value: int | None) -> list[Cursor]:
    """What libclang shows while one word of clang's object has another value."""
    kept, word.value = word.value, value
    try:
        return children(cursor)
    finally:
        word.value = kept


def resolved_items(braces: Cursor) -> list[Cursor]:
    """An initialiser list as clang resolved it, with its conversions and constructors and one item for each
    member. It shows once the form that was written is unlinked."""
    return _children_with(braces, c_void_p.from_address(braces.stmt + _OTHER_FORM_OFFSET), None)


def members(record: Type) -> list[Cursor]:
    """With its bases. Those of a template's instance show only while it passes for one that was written."""
    declaration = clang.getTypeDeclaration(record)
    if clang.Type_getNumTemplateArguments(record) < 0:
        return children(declaration)
    kind = c_uint.from_address(declaration.decl + _SPECIALIZATION_KIND_OFFSET)
    as_written = kind.value & ~_SPECIALIZATION_KIND_BITS | _EXPLICIT_SPECIALIZATION
    return _children_with(declaration, kind, as_written)


def range_for_control(loop: Cursor) -> list[Cursor]:
    """Its hidden test and step. Each shows when it is put in the place of the body."""
    test, step, _, body = (
        c_void_p.from_address(loop.stmt + _RANGE_FOR_TEST_OFFSET + 8 * n) for n in range(4)
    )
    return [_children_with(loop, body, part.value)[-1] for part in (test, step)]


class TranslationUnit:
    """Positions in it are ``(file, start, end)``: an index into ``files`` and two byte offsets."""

    def __init__(
        self, main: str, options: Sequence[str], texts: Mapping[str, str], flags: int = _KEEP_GOING
    ) -> None:
        encoded = [(name.encode(), contents.encode()) for name, contents in texts.items()]
        unsaved = (UnsavedFile * len(encoded))(
            *(UnsavedFile(name, data, len(data)) for name, data in encoded)
        )
        argv = (c_char_p * len(options))(*(option.encode() for option in options))
        self.handle = clang.parseTranslationUnit(
            clang.index, main.encode(), argv, len(argv), unsaved, len(unsaved), flags
        )
        if not self.handle:
            raise RuntimeError("clang gave up on the source")
        self.root: Cursor = clang.getTranslationUnitCursor(self.handle)
        included: list[tuple[int, Location | None]] = []
        clang.getInclusions(self.handle, _collect_file, included)
        self._numbers = {file: number for number, file in enumerate(dict(included))}
        self.files = [text(clang.getFileName(file)) for file in self._numbers]
        self._file, self._offset = c_void_p(), c_uint()
        self._results = byref(self._file), None, None, byref(self._offset)
        self.inclusions = [(*self.point(place), self._numbers[file]) for file, place in included if place]
        """Where each ``#include`` that took effect stands, and the file that it brought in."""

    def close(self) -> None:
        clang.disposeTranslationUnit(self.handle)

    def point(self, location: Location, outermost: bool = False) -> tuple[int, int]:
        """In a macro: where the argument was written, or with ``outermost`` where the macro was used."""
        (clang.getExpansionLocation if outermost else clang.getFileLocation)(location, *self._results)
        if (file := self._file.value) and file not in self._numbers:  # It is in a precompiled header.
            self._numbers[file] = len(self.files)
            self.files.append(text(clang.getFileName(file)))
        return self._numbers.get(file or 0, -1), self._offset.value

    def position(self, cursor: Cursor, outermost: bool = False) -> tuple[int, int, int]:
        extent = clang.getCursorExtent(cursor)
        file, start = self.point(clang.getRangeStart(extent), outermost)
        last_file, end = self.point(clang.getRangeEnd(extent))
        return file, start, max(start, end) if last_file == file else start

    def spelled_from(self, cursor: Cursor, length: int) -> bytes:
        """The text from the cursor's first token on, inside the macro's definition if that is where it is."""
        start = clang.getRangeStart(clang.getCursorExtent(cursor))
        tokens, count, size = POINTER(Token)(), c_uint(), c_size_t()
        clang.tokenize(self.handle, clang.getRange(start, start), byref(tokens), byref(count))
        if not count.value:
            return b""
        _, offset = self.point(clang.getTokenLocation(self.handle, tokens[0]))
        clang.disposeTokens(self.handle, tokens, count)
        contents = self._file.value and clang.getFileContents(self.handle, self._file, byref(size))
        return ctypes.string_at(contents + offset, min(length, size.value - offset)) if contents else b""
