"""The real broker code on a virtual clock, network and disk. A seed decides everything, and replays exactly."""
