"""The user's own formula."""
