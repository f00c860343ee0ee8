"""Metadata at run time: where it is stored, each broker's view of it, and the way to the controller."""
