"""Making CIM-NLI: scenes, instructions and questions as records, then their images."""
