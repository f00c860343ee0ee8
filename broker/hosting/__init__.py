"""Running brokers: the wiring of one, the host of several, their ports and their data folder."""
