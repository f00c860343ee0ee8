"""The runtime that gives the coordinators' state machines a log, a clock and a network."""
