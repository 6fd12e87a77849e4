"""What can be done with tenants and their members."""
