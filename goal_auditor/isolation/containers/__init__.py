"""The Docker backend. Importing any module here imports the Docker SDK."""
