"""The directives of batch scripts: a module for each scheduler, and what they share."""
