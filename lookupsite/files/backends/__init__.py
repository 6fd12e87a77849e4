"""The Django storages that `STORAGES` chooses from: a folder, and a bucket."""
