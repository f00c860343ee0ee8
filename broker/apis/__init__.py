"""One handler per API. A module in this package is all it takes to serve and advertise one."""
