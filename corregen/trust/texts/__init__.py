"""What trust takes from the texts themselves: their language, their words and their sentences."""
