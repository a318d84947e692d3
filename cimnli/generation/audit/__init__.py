"""`cimnli check`: a dataset's proof of itself, from its files alone."""
