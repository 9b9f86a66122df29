"""The default method. docs/method.md explains it."""
