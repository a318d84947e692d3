"""Module 5, the rendering network: from a scene graph to an image, after sg2im."""
