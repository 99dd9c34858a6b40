"""Observers of a simulation, and the reports that they make."""

from kraise_lab.check.launch import check_launch
from kraise_lab.check.report import Finding, Label, Report

__all__ = ["Finding", "Label", "Report", "check_launch"]
