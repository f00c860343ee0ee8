"""Record batches: the bytes that travel unchanged from a producer's socket to the disk to a consumer's socket."""
