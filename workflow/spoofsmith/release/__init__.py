"""The release: a public tree for participants and a private one for organisers."""
