"""Running the kernel once, for all threads together, on terms in place of numbers."""
