"""Prints a pin-level circuit as a KiCad project.

syntax   its files' S-expressions      symbols   the project's own library     routing   one cell's wires
sheets   cells on pages                project   the files, with the BOM and the trims
"""
