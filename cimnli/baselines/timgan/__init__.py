"""TIM-GAN (Zhang et al., 2021): text chooses where to edit, and a routed operator how."""
