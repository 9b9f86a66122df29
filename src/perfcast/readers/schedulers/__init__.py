"""The accounting of batch schedulers."""
