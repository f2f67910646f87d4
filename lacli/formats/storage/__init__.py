"""How the numbers of one array get from a file into memory, whatever the format around them."""
