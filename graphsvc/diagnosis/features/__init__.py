"""What the evidence says of one candidate as the cause of one job's harm."""
