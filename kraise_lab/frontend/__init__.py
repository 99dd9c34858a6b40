"""Source text to kernel IR."""
