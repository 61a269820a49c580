"""The components of every HTML page: blocks, charts, text formatting and an escaping template."""
