"""CLEVR's two surfaces. Both take their colour from the object, so no shader is compiled twice."""

from typing import Any

import bpy

from cimnli.generation.blender.nodes import Nodes


def surface(reflective: bool) -> bpy.types.Material:
    material = bpy.data.materials.new("surface")
    node = Nodes(material)

    def mix(share: Any, base: Any, other: Any) -> Any:
        return node("MixShader", {0: share, 1: base, 2: other})

    def gloss(tint: Any, roughness: float, anisotropy: float, distribution: str) -> Any:
        inputs: dict[str | int, Any] = {"Color": tint, "Roughness": roughness, "Anisotropy": anisotropy}
        return node("BsdfAnisotropic", inputs, distribution=distribution)

    color = node("ObjectInfo", {}, "Color")
    if reflective:
        shader = mix(0.6, gloss(color, 0.447, 0.25, "GGX"), gloss(color, 0.1, 0.25, "GGX"))
    else:
        sheen = node("BsdfSheen", {"Color": color, "Roughness": 0.6}, distribution="ASHIKHMIN")
        body = mix(node("Fresnel", {"IOR": 1.4}), node("BsdfDiffuse", {"Color": color}), sheen)
        shader = mix(node("Fresnel", {"IOR": 1.2}), body, gloss((0.8, 0.8, 0.8, 1), 0.59, 0, "BECKMANN"))
    node("OutputMaterial", {"Surface": shader})
    return material


def ground() -> bpy.types.Material:
    """What Cycles 4.5 gives a mesh with no material. It is spelled out, since version 5 gives another."""
    material = bpy.data.materials.new("ground")
    material.use_nodes = True
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = (0.8, 0.8, 0.8, 1)
    inputs["Roughness"].default_value = 0.5
    inputs["Specular IOR Level"].default_value = 0
    return material
