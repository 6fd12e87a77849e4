"""What tests share: people, clients, servers and a browser."""
