"""A parser of plain English: `english.lark` gives the sentences, and `words.toml` and the domain give the words."""
