"""The Timeline: what it opens on, and each step as the page gets it."""
