"""Cluster Autoscaler, as far as its release 1.36 shows on AWS."""
