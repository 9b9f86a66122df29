SUFFIXES = ()


def recognises(source):
    return False
