"""What cells mean when they are compared: text, numbers, dates and addresses."""
