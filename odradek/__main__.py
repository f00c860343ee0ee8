"""`python -m odradek`, for where the script is not on the PATH."""

from odradek.cli import main

main(prog_name="odradek")
