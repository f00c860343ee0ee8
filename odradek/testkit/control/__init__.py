"""What a test can do to a running cluster, as commands of plain data, and the code that performs them."""
