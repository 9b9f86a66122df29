"""Short trials of a production job, and the request that follows from them."""
