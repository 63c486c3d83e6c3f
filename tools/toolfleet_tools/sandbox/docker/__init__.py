"""The sandbox `docker`: a container for each call, which outlives its worker."""
