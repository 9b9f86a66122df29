"""What a table of runs means: parameters, target, repeats, failures and encodings."""
