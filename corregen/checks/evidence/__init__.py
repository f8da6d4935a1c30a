"""What several checks ask about the rows' texts and vectors."""
