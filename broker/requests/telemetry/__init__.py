"""Client telemetry (KIP-714): which metrics each client is asked for, and the pushes that it then sends."""
