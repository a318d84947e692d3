"""What every trained model shares: the device, the training loop, weight files, backbones and a detector."""
