"""Running tasks on local processes or Dask, and writing their results safely."""
