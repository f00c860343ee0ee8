"""What checks act with: topics, producers and group members that hide how a request differs between versions."""
