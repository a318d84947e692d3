"""InstructPix2Pix (Brooks et al., 2023), as diffusers has it: zero-shot, or fine-tuned on CIM-NLI."""
