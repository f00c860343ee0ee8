"""TLS, SASL, ACLs and quotas, on a server that has every kind of listener."""
