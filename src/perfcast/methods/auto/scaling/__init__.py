"""One law over the problem's size and the number of processes."""
