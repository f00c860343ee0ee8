"""The classic group protocol: all members join, one of them assigns, and the broker passes the result on."""
