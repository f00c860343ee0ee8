"""Groups, offsets, transactions and the controller, as state machines. No I/O, no clock, no trio."""
