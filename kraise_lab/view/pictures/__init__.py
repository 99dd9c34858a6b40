"""The pictures of the view, each made from plain data."""
