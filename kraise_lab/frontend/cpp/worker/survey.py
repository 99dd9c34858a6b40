"""What a translation unit declares, and what is wrong with it."""

from __future__ import annotations

from typing import Any

from .libclang import Cursor, K, TranslationUnit, children, clang, is_null, spelling, text

_ERROR = 3
_DEVICE_ATTRIBUTES = frozenset({K.DEVICE_ATTR, K.GLOBAL_ATTR, K.CONSTANT_ATTR, K.SHARED_ATTR})
_TEMPLATE_PARAMS = frozenset({K.TYPE_PARAM, K.VALUE_PARAM, K.TEMPLATE_PARAM})


def errors(unit: TranslationUnit) -> list[dict[str, Any]]:
    def describe(diagnostic: int) -> dict[str, Any]:
        file, offset = unit.point(clang.getDiagnosticLocation(diagnostic))
        return {"message": text(clang.getDiagnosticSpelling(diagnostic)), "at": (file, offset, offset)}

    found = []
    for number in range(clang.getNumDiagnostics(unit.handle)):
        diagnostic = clang.getDiagnostic(unit.handle, number)
        if clang.getDiagnosticSeverity(diagnostic) >= _ERROR:
            notes = clang.getChildDiagnostics(diagnostic)
            count = clang.getNumDiagnosticsInSet(notes)
            described = [describe(clang.getDiagnosticInSet(notes, n)) for n in range(count)]
            found.append({**describe(diagnostic), "notes": described})
        clang.disposeDiagnostic(diagnostic)
    return found


def qualified_name(cursor: Cursor) -> str:
    parts = [spelling(cursor)]
    parent = clang.getCursorSemanticParent(cursor)
    while parent.kind in (K.NAMESPACE, K.LINKAGE, K.UNEXPOSED_DECL, *K.RECORDS):
        parts.append(spelling(parent))
        parent = clang.getCursorSemanticParent(parent)
    return "::".join(part for part in reversed(parts) if part)


class Survey:
    """The declarations outside our headers, as a tree, and the kernels and device variables among them."""

    def __init__(self, unit: TranslationUnit, headers: str) -> None:
        self.unit = unit
        self.users = {number for number, file in enumerate(unit.files) if not file.startswith(headers)}
        self.kernels: list[Cursor] = []
        self.symbols: list[Cursor] = []
        self.probes: list[Cursor] = []
        self.declarations = self._scope(unit.root)

    def _scope(self, scope: Cursor) -> list[dict[str, Any]]:
        return [
            self._declaration(cursor)
            for cursor in children(scope)
            if (cursor.kind < K.TYPE_REF or cursor.kind >= 600)
            and self.unit.point(clang.getCursorLocation(cursor))[0] in self.users
        ]

    def _declaration(self, cursor: Cursor) -> dict[str, Any]:
        inner = children(cursor)
        if cursor.kind == K.FRIEND and inner and inner[-1].kind in K.FUNCTIONS:
            return {**self._declaration(inner[-1]), "at": self.unit.position(cursor, outermost=True)}
        attributes = {child.kind for child in inner} & _DEVICE_ATTRIBUTES
        name = spelling(cursor)
        kind = "other"
        if cursor.kind in K.FUNCTIONS:
            kind = "function"
            specialises = cursor.kind == K.FUNCTION and not is_null(
                clang.getSpecializedCursorTemplate(cursor)
            )
            if K.GLOBAL_ATTR in attributes and not specialises and any(c.kind == K.BLOCK for c in inner):
                self.kernels.append(cursor)
        elif cursor.kind in (K.VARIABLE, K.FIELD):
            kind = "variable"
            if attributes and K.SHARED_ATTR not in attributes:
                self.symbols.append(cursor)
        elif cursor.kind in K.RECORDS:
            kind = "record"
        elif cursor.kind in (K.NAMESPACE, K.LINKAGE):
            kind = "scope"
        elif cursor.kind in (K.TYPEDEF, K.TYPE_ALIAS, K.ALIAS_TEMPLATE):
            kind = "alias"
        if name.startswith("__kraise_probe"):
            self.probes.append(cursor)
        return {
            "kind": kind,
            "name": name,
            "at": self.unit.position(cursor, outermost=True),
            "device": bool(attributes),
            "invalid": bool(clang.isInvalidDeclaration(cursor)),
            "members": self._scope(cursor) if kind in ("scope", "record") else [],
        }

    def _template_parameter(self, cursor: Cursor) -> tuple[str, bool, bool]:
        _, start, end = self.unit.position(cursor)
        written = self.unit.spelled_from(cursor, end - start)
        return spelling(cursor), cursor.kind == K.TYPE_PARAM, b"=" in written or b"..." in written

    def kernel(self, cursor: Cursor) -> dict[str, Any]:
        inner = children(cursor)
        file, start = self.unit.point(clang.getCursorLocation(cursor))
        return {
            "name": qualified_name(cursor),
            "at": (file, start, start + len(spelling(cursor).encode())),
            "template": [self._template_parameter(c) for c in inner if c.kind in _TEMPLATE_PARAMS],
            "params": [
                (spelling(c), text(clang.getTypeSpelling(clang.getCursorType(c))))
                for c in inner
                if c.kind == K.PARAM
            ],
        }
