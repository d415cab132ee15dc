"""API keys, their scopes, and the rules for a service that has none."""
