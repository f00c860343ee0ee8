"""Metadata at run time: where it is stored, each broker's cache of it, and the way to the controller."""
