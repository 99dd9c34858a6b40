"""Writing LLVM IR, for any target."""
