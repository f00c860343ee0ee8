"""What every request shares: its context, the routes to the handlers, quotas and metrics."""
