"""Runs the `spoofkit` command as `python -m spoofkit`."""

from spoofkit.cli import main

main()
