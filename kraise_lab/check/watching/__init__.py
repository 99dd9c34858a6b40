"""What ``check.watch`` is made of."""
