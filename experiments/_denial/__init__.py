"""The tables and charts of DenialBench and of its causal test."""
