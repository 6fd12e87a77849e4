"""Teams, their members and tokens, and the scope that keeps their rows apart."""
