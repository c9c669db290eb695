"""The code that is uploaded to a container or a cloud sandbox to run jobs there."""

ROOT = "/workspace"
OWN = "/tmp/.desktop-agent"
TRANSIT = "/tmp/desktop-agent"  # path prefix of uploaded and downloaded parts
