"""Turn item scores, response times and response order into decisions.

The functions behind the commands are gathered in :mod:`respcli.api`.
"""

__version__ = "0.3.0"
