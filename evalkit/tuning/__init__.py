"""Hyperparameter search: spaces, strategies, the journal, and a score that allows for the winner's luck."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a search. The message gives the best candidate so far and how to go on."""
