"""The only code that imports bpy. It runs in worker processes, never in the caller's."""
