"""Plumbing that every layer uses: errors, notes, text, files."""
