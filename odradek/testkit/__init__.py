"""What tests add to a broker: faults, the journal, findings, snapshots, the proxy and a simulated disk."""
