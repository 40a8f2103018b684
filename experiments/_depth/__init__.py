"""The tests of the depth study's metrics."""
