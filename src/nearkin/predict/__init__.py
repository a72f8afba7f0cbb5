"""From neighbors to an answer: first to weights, then from weights to a class or a number."""
