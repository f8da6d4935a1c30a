"""What the sources share to write some of their rows back."""
