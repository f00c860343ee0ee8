"""Rules that make a broker misbehave towards its clients, and what they need to know about each API."""
