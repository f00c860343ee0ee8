"""The code that performs the commands of `odradek.commands` on a harness."""
