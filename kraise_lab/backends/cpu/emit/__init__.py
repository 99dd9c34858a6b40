"""Writes a kernel as LLVM IR with explicit vectors."""
