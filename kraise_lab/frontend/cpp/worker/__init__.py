"""Runs libclang in a process of its own, where a crash or a hang costs only that process.

It is a light worker, so that it starts at once: it uses only the standard library and ``cpp_lexer``.
"""
