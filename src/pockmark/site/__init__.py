"""The files that docker-compose.yml needs of a site: secrets, certificates, tokens and servers."""
