def is_thicket(item):
    return False
