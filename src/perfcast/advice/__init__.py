"""Decisions from models: what to measure next, what to run, and what to ask the scheduler for."""
