"""The ground that the apps stand on."""
