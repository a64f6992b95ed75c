"""The Report and its renderers."""
