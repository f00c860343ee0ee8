"""The HTTP port: the control commands as JSON, a health route and metrics.

Only `options` and `opening` can be imported without the extra `http`.
"""
