"""GeNeVA (El-Nouby et al., 2019), for a single turn: a conditional GAN that redraws the whole image."""
