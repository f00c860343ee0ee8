"""`Cluster` and its methods: a handle on brokers in a child process, which loads none of them."""
