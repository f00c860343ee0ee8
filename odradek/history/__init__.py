"""What clients did and saw under faults, and the promises that this must keep."""
