"""Broker processes and a ZooKeeper under real clients and real faults, judged by the history checker."""
