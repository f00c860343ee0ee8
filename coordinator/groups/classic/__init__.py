"""The classic group protocol: all members join a round, one of them assigns, and the broker passes the result on."""
