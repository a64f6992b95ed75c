"""evalkit beside its peers, on the same work."""
