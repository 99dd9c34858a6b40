"""Each panel turns a study into blocks. ``room`` is the share of its usual length that it may take."""
