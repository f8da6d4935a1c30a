"""What the final run adds to a training and a read-out: it screens the rows first, and judges them last."""
