"""Reading runs from files, as people really save them."""
