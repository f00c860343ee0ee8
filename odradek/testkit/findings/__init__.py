"""What clients do wrong or dangerously, read off their traffic. No I/O: the broker and the proxy both feed it."""
