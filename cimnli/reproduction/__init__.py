"""`cimnli reproduce`: the whole path, from generating the data to the tables."""
