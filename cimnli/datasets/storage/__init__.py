"""A dataset on disk: its manifest, splits and images, CLEVR's own files, and exports."""
