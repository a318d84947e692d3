"""How the judge's two networks are trained. Judging needs none of this."""
