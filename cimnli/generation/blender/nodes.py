"""Blender's shader nodes, written as expressions."""

from typing import Any

import bpy


class Nodes:
    """It empties the tree of a material or a world. Each call adds a node, and gives one of its outputs."""

    def __init__(self, owner: bpy.types.Material | bpy.types.World) -> None:
        owner.use_nodes = True
        self._tree = owner.node_tree
        self._tree.nodes.clear()

    def __call__(self, kind: str, inputs: dict[str | int, Any], output: str | int = 0, **properties: str) -> Any:
        made = self._tree.nodes.new(f"ShaderNode{kind}")
        for name, setting in properties.items():
            setattr(made, name, setting)
        for key, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                self._tree.links.new(value, made.inputs[key])
            else:
                made.inputs[key].default_value = value
        return made.outputs[output] if made.outputs else None
