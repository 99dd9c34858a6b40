"""The observers behind a timeline."""
