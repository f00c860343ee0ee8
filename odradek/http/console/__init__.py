"""The web console: static pages, and the paged read-only queries behind them. It changes things through `/v1/`."""
