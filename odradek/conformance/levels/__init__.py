"""How much a failure matters. The levels are model-labelled, from the source of the clients that they name."""
