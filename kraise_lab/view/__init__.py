"""Panels and pictures, as HTML, as text and as matplotlib figures."""

from kraise_lab.view.overview import Overview
from kraise_lab.view.view import View, inspect

__all__ = ["Overview", "View", "inspect"]
