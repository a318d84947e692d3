"""NeuroSIM (arXiv 2305.14410): five modules that edit an image through its scene graph."""
