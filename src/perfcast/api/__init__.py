"""The public functions and classes. Options are built here, and notes become warnings here."""
