"""The controller as a state machine: commands and an image go in, changes to the metadata come out."""
