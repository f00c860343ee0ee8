"""One handler per API. A module here and a row in `broker/requests/served.py` serve and advertise one."""
